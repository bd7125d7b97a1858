#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "decant/backends/gpu/webgpu.h"

namespace decant::gpu {

/// One of WebGPU's buffers, which a shader can be given whole.
struct Piece {
  std::shared_ptr<WGPUBufferImpl> handle;
  uint64_t size = 0;
};

/// A tensor's bytes. All pieces but the last have `Device::piece_size()`.
struct Buffer {
  std::vector<Piece> pieces;
  uint64_t size = 0;

  explicit operator bool() const { return !pieces.empty(); }
};

/// One launch of a shader, ready to be recorded.
struct Dispatch {
  std::shared_ptr<WGPUComputePipelineImpl> pipeline;
  std::shared_ptr<WGPUBindGroupImpl> bindings;
  int64_t groups;
};

struct Download {
  Buffer source;
  std::span<std::byte> target;
};

/// The machine's best adapter, which all models share. Any thread may call it. Whatever goes wrong
/// on it is an Error.
class Device {
 public:
  /// Workgroups are launched in rows of this many, since a row has at most 65,535.
  static constexpr int64_t groups_per_row = 32768;

  static Device& get();

  const std::string& name() const { return name_; }
  bool is_software() const { return is_software_; }
  bool is_metal() const { return is_metal_; }
  /// A power of two that one binding can hold.
  uint64_t piece_size() const { return piece_size_; }
  int64_t pieces_for(uint64_t size) const { return size == 0 ? 1 : (size - 1) / piece_size_ + 1; }
  /// In bytes. A shader must be able to bind the pieces of several tensors.
  uint64_t largest_tensor() const;

  Buffer allocate(uint64_t size);
  void write(const Buffer& buffer, uint64_t offset, std::span<const std::byte> bytes);
  /// Binds the pieces to the shader's first group, in order.
  Dispatch prepare(const std::string& shader, std::span<const Piece> pieces, int64_t groups);
  /// Submits the dispatches and the downloads at once, and waits for them.
  void run(std::span<const Dispatch> dispatches, std::span<const Download> downloads);

 private:
  Device();
  WGPUAdapter choose_adapter();
  void open(WGPUAdapter adapter);
  Piece create_piece(uint64_t size, WGPUBufferUsage usage);
  std::shared_ptr<WGPUComputePipelineImpl> pipeline_for(const std::string& shader);
  void read_back(std::span<const Download> downloads, uint64_t size);
  void check();

  const WebGpu& api_ = WebGpu::get();
  WGPUDevice device_ = nullptr;
  WGPUQueue queue_ = nullptr;
  std::string name_;
  bool is_software_ = false;
  bool is_metal_ = false;
  uint64_t piece_size_ = 0;

  /// Held around every call, so that an error belongs to its caller.
  std::mutex mutex_;
  std::string error_;
  bool is_lost_ = false;
  std::map<std::string, std::shared_ptr<WGPUComputePipelineImpl>> pipelines_;
  Piece staging_;
};

}  // namespace decant::gpu
