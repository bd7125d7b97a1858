#include "decant/backends/gpu/device.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "decant/ir/error.h"

namespace decant::gpu {
namespace {

/// A shader has its shapes written into it, so a model with dynamic shapes keeps making new ones.
constexpr size_t max_pipelines = 4096;
/// Shaders count elements in i32.
constexpr uint64_t max_tensor_size = uint64_t{1} << 32;
constexpr uint64_t max_pieces = 8;

WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

std::string text_of(WGPUStringView view) {
  if (!view.data) return "";
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

template <class Object>
std::shared_ptr<Object> owned(Object* object, void (*release)(Object*)) {
  require(object != nullptr, "the GPU could not make an object");
  return {object, release};
}

uint64_t aligned(uint64_t size) { return (std::max<uint64_t>(size, 1) + 15) / 16 * 16; }

/// The smaller the better.
int rank_of(WGPUAdapterType type) {
  if (type == WGPUAdapterType_DiscreteGPU) return 0;
  if (type == WGPUAdapterType_IntegratedGPU) return 1;
  return type == WGPUAdapterType_CPU ? 3 : 2;
}

}  // namespace

// It is never destroyed: models may outlive any static object.
Device& Device::get() {
  static Device& device = *new Device;
  return device;
}

Device::Device() { open(choose_adapter()); }

WGPUAdapter Device::choose_adapter() {
  WGPUInstanceExtras extras{.chain = {nullptr, static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                            .backends = WGPUInstanceBackend_Vulkan | WGPUInstanceBackend_Metal};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  WGPUInstance instance = api_.CreateInstance(&descriptor);
  std::vector<WGPUAdapter> adapters(api_.InstanceEnumerateAdapters(instance, nullptr, nullptr));
  require(!adapters.empty(),
          "there is no GPU: Vulkan and Metal offer no adapter; install a driver, or use the CPU");
  api_.InstanceEnumerateAdapters(instance, nullptr, adapters.data());

  WGPUAdapter best = nullptr;
  int best_rank = 0;
  for (WGPUAdapter adapter : adapters) {
    WGPUAdapterInfo info{.adapterType = WGPUAdapterType_Unknown};
    api_.AdapterGetInfo(adapter, &info);
    if (!best || rank_of(info.adapterType) < best_rank) {
      best = adapter;
      best_rank = rank_of(info.adapterType);
      name_ = text_of(info.device);
      is_software_ = info.adapterType == WGPUAdapterType_CPU;
      is_metal_ = info.backendType == WGPUBackendType_Metal;
    }
    api_.AdapterInfoFreeMembers(info);
  }
  return best;
}

// wgpu-native calls back before it returns, or from within a poll.
void Device::open(WGPUAdapter adapter) {
  WGPULimits limits{};
  api_.AdapterGetLimits(adapter, &limits);
  piece_size_ = std::bit_floor(
      std::min({limits.maxStorageBufferBindingSize, limits.maxBufferSize, max_tensor_size / 2}));

  WGPUDeviceDescriptor descriptor{
      .requiredLimits = &limits,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous}};
  descriptor.uncapturedErrorCallbackInfo.userdata1 = this;
  descriptor.uncapturedErrorCallbackInfo.callback = [](const WGPUDevice*, WGPUErrorType,
                                                       WGPUStringView message, void* self, void*) {
    std::string& error = static_cast<Device*>(self)->error_;
    if (error.empty()) error = text_of(message);
  };
  descriptor.deviceLostCallbackInfo.userdata1 = &is_lost_;
  descriptor.deviceLostCallbackInfo.callback = [](const WGPUDevice*, WGPUDeviceLostReason,
                                                  WGPUStringView, void* is_lost,
                                                  void*) { *static_cast<bool*>(is_lost) = true; };

  const auto take = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message,
                       void* self, void*) {
    static_cast<Device*>(self)->device_ = device;
    if (!device) static_cast<Device*>(self)->error_ = text_of(message);
  };
  api_.AdapterRequestDevice(adapter, &descriptor,
                            {nullptr, WGPUCallbackMode_AllowSpontaneous, take, this});
  require(device_ != nullptr, "cannot open the GPU '{}': {}", name_, error_);
  queue_ = api_.DeviceGetQueue(device_);
}

// wgpu-native ends the process if it is made to submit anything invalid, so every step checks
// first.
void Device::check() {
  require(!is_lost_, "the GPU '{}' was lost; start the program again", name_);
  if (!error_.empty()) fail("the GPU '{}' failed: {}", name_, std::exchange(error_, ""));
}

Piece Device::create_piece(uint64_t size, WGPUBufferUsage usage) {
  check();
  const WGPUBufferDescriptor descriptor{.usage = usage | WGPUBufferUsage_CopyDst,
                                        .size = aligned(size)};
  Piece piece{owned(api_.DeviceCreateBuffer(device_, &descriptor), api_.BufferRelease),
              descriptor.size};
  if (!error_.empty()) error_ = concat("it has too little memory for {} more bytes", size);
  check();
  return piece;
}

uint64_t Device::largest_tensor() const {
  return std::min(max_tensor_size, max_pieces * piece_size_);
}

Buffer Device::allocate(uint64_t size) {
  require(
      size <= largest_tensor(),
      "a tensor has {} bytes, and the GPU '{}' takes at most {}; use a smaller input, or the CPU",
      size, name_, largest_tensor());
  const std::scoped_lock lock(mutex_);
  Buffer buffer{.size = size};
  for (int64_t i = 0; i < pieces_for(size); ++i) {
    buffer.pieces.push_back(create_piece(std::min(piece_size_, size - i * piece_size_),
                                         WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc));
  }
  return buffer;
}

void Device::write(const Buffer& buffer, uint64_t offset, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  while (!bytes.empty()) {
    check();
    const uint64_t count = std::min<uint64_t>(bytes.size(), piece_size_ - offset % piece_size_);
    api_.QueueWriteBuffer(queue_, buffer.pieces[offset / piece_size_].handle.get(),
                          offset % piece_size_, bytes.data(), count);
    offset += count;
    bytes = bytes.subspan(count);
  }
  check();
}

std::shared_ptr<WGPUComputePipelineImpl> Device::pipeline_for(const std::string& shader) {
  if (const auto found = pipelines_.find(shader); found != pipelines_.end()) return found->second;
  WGPUShaderSourceWGSL source{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(shader)};
  const WGPUShaderModuleDescriptor of_module{.nextInChain = &source.chain};
  const auto module =
      owned(api_.DeviceCreateShaderModule(device_, &of_module), api_.ShaderModuleRelease);
  check();
  const WGPUComputePipelineDescriptor descriptor{
      .compute = {.module = module.get(), .entryPoint = view_of("main")}};
  const auto pipeline =
      owned(api_.DeviceCreateComputePipeline(device_, &descriptor), api_.ComputePipelineRelease);
  check();
  if (pipelines_.size() >= max_pipelines) pipelines_.clear();
  return pipelines_[shader] = pipeline;
}

Dispatch Device::prepare(const std::string& shader, std::span<const Piece> pieces, int64_t groups) {
  const std::scoped_lock lock(mutex_);
  check();
  Dispatch dispatch{.pipeline = pipeline_for(shader), .groups = groups};
  std::vector<WGPUBindGroupEntry> entries;
  for (const Piece& piece : pieces) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .buffer = piece.handle.get(),
                       .size = piece.size});
  }
  const auto layout = owned(api_.ComputePipelineGetBindGroupLayout(dispatch.pipeline.get(), 0),
                            api_.BindGroupLayoutRelease);
  const WGPUBindGroupDescriptor descriptor{
      .layout = layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  dispatch.bindings =
      owned(api_.DeviceCreateBindGroup(device_, &descriptor), api_.BindGroupRelease);
  check();
  return dispatch;
}

void Device::run(std::span<const Dispatch> dispatches, std::span<const Download> downloads) {
  const std::scoped_lock lock(mutex_);
  uint64_t size = 0;
  for (const Download& download : downloads) {
    size += aligned(download.target.size());
  }
  if (size > staging_.size) staging_ = create_piece(size, WGPUBufferUsage_MapRead);
  check();

  const auto encoder =
      owned(api_.DeviceCreateCommandEncoder(device_, nullptr), api_.CommandEncoderRelease);
  const auto pass = owned(api_.CommandEncoderBeginComputePass(encoder.get(), nullptr),
                          api_.ComputePassEncoderRelease);
  for (const auto& [pipeline, bindings, groups] : dispatches) {
    api_.ComputePassEncoderSetPipeline(pass.get(), pipeline.get());
    api_.ComputePassEncoderSetBindGroup(pass.get(), 0, bindings.get(), 0, nullptr);
    api_.ComputePassEncoderDispatchWorkgroups(pass.get(), std::min(groups, groups_per_row),
                                              (groups + groups_per_row - 1) / groups_per_row, 1);
  }
  api_.ComputePassEncoderEnd(pass.get());
  uint64_t offset = 0;
  for (const auto& [source, target] : downloads) {
    for (uint64_t done = 0; done < target.size(); done += piece_size_) {
      api_.CommandEncoderCopyBufferToBuffer(
          encoder.get(), source.pieces[done / piece_size_].handle.get(), 0, staging_.handle.get(),
          offset + done, std::min<uint64_t>(piece_size_, target.size() - done));
    }
    offset += aligned(target.size());
  }
  const auto commands =
      owned(api_.CommandEncoderFinish(encoder.get(), nullptr), api_.CommandBufferRelease);
  check();
  WGPUCommandBuffer submitted = commands.get();
  api_.QueueSubmit(queue_, 1, &submitted);
  read_back(downloads, size);
}

void Device::read_back(std::span<const Download> downloads, uint64_t size) {
  bool is_mapped = false;
  const auto note = [](WGPUMapAsyncStatus status, WGPUStringView, void* flag, void*) {
    *static_cast<bool*>(flag) = status == WGPUMapAsyncStatus_Success;
  };
  WGPUBuffer staging = staging_.handle.get();
  if (size > 0) {
    api_.BufferMapAsync(staging, WGPUMapMode_Read, 0, size,
                        {nullptr, WGPUCallbackMode_AllowSpontaneous, note, &is_mapped});
  }
  api_.DevicePoll(device_, true, nullptr);
  if (is_mapped && !is_lost_) {
    const auto* next =
        static_cast<const std::byte*>(api_.BufferGetConstMappedRange(staging, 0, size));
    for (const Download& download : downloads) {
      std::copy_n(next, download.target.size(), download.target.begin());
      next += aligned(download.target.size());
    }
    api_.BufferUnmap(staging);
  }
  check();
  require(is_mapped || size == 0, "the GPU '{}' did not give its results back", name_);
}

}  // namespace decant::gpu
