#pragma once

#include <wgpu.h>

namespace decant::gpu {

/// The functions of wgpu-native that we call.
class WebGpu {
 public:
  /// Loads the library on the first call. Fails, saying where it looked, if there is none.
  static const WebGpu& get();

 private:
  WebGpu();
  void* find(const char* name) const;

  void* library_;

 public:
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define DECANT_FUNCTION(name) \
  const decltype(&wgpu##name) name = reinterpret_cast<decltype(&wgpu##name)>(find("wgpu" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  DECANT_FUNCTION(AdapterGetInfo);
  DECANT_FUNCTION(AdapterGetLimits);
  DECANT_FUNCTION(AdapterInfoFreeMembers);
  DECANT_FUNCTION(AdapterRequestDevice);
  DECANT_FUNCTION(BindGroupLayoutRelease);
  DECANT_FUNCTION(BindGroupRelease);
  DECANT_FUNCTION(BufferGetConstMappedRange);
  DECANT_FUNCTION(BufferMapAsync);
  DECANT_FUNCTION(BufferRelease);
  DECANT_FUNCTION(BufferUnmap);
  DECANT_FUNCTION(CommandBufferRelease);
  DECANT_FUNCTION(CommandEncoderBeginComputePass);
  DECANT_FUNCTION(CommandEncoderCopyBufferToBuffer);
  DECANT_FUNCTION(CommandEncoderFinish);
  DECANT_FUNCTION(CommandEncoderRelease);
  DECANT_FUNCTION(ComputePassEncoderDispatchWorkgroups);
  DECANT_FUNCTION(ComputePassEncoderEnd);
  DECANT_FUNCTION(ComputePassEncoderRelease);
  DECANT_FUNCTION(ComputePassEncoderSetBindGroup);
  DECANT_FUNCTION(ComputePassEncoderSetPipeline);
  DECANT_FUNCTION(ComputePipelineGetBindGroupLayout);
  DECANT_FUNCTION(ComputePipelineRelease);
  DECANT_FUNCTION(CreateInstance);
  DECANT_FUNCTION(DeviceCreateBindGroup);
  DECANT_FUNCTION(DeviceCreateBuffer);
  DECANT_FUNCTION(DeviceCreateCommandEncoder);
  DECANT_FUNCTION(DeviceCreateComputePipeline);
  DECANT_FUNCTION(DeviceCreateShaderModule);
  DECANT_FUNCTION(DeviceGetQueue);
  DECANT_FUNCTION(DevicePoll);
  DECANT_FUNCTION(GetVersion);
  DECANT_FUNCTION(InstanceEnumerateAdapters);
  DECANT_FUNCTION(QueueSubmit);
  DECANT_FUNCTION(QueueWriteBuffer);
  DECANT_FUNCTION(ShaderModuleRelease);
#undef DECANT_FUNCTION
};

}  // namespace decant::gpu
