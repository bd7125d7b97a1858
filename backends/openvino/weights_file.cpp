#include "decant/backends/openvino/weights_file.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "decant/ir/ops/io.h"
#include "decant/ir/parallel.h"

namespace decant::openvino {
namespace {

constexpr uint64_t alignment = 64;
/// Small enough to stay in L2 between the read and the write.
constexpr uint64_t block_size = 256 << 10;
constexpr uint64_t sample_size = 256;

/// The count, then where each string starts and the last ends, then the characters.
Constant string_blob(const Constant& strings) {
  std::vector<int32_t> header{static_cast<int32_t>(strings.size()), 0};
  std::string characters;
  const Tensor tensor = strings.load();
  for (const std::string& text : tensor.elements<std::string>()) {
    characters += text;
    require(characters.size() <= INT32_MAX, "IR cannot hold over 2 GiB of text in one constant");
    header.push_back(static_cast<int32_t>(characters.size()));
  }
  const std::span header_bytes = std::as_bytes(std::span(header));
  const Tensor blob(ElementType::u8, {std::ssize(header_bytes) + std::ssize(characters)});
  std::ranges::copy(std::as_bytes(std::span(characters)),
                    std::ranges::copy(header_bytes, blob.data()).out);
  return blob;
}

void collect_constants(const Graph& graph, std::vector<const Node*>& found) {
  for (const Node& node : graph.nodes()) {
    if (node.is(ops::Const)) found.push_back(&node);
    for (const Attribute& attribute : node.attrs()) {
      if (const Body* body = std::get_if<Body>(&attribute.value)) collect_constants(**body, found);
    }
  }
}

uint64_t hash_of(const Constant& constant, uint64_t limit) {
  const uint64_t size = std::min(constant.byte_size(), limit);
  std::vector<std::byte> block;
  uint64_t hash = constant.byte_size();
  for (uint64_t offset = 0; offset < size; offset += block_size) {
    block.resize(std::min(block_size, size - offset));
    constant.read(offset, block);
    hash = XXH3_64bits_withSeed(block.data(), block.size(), hash);
  }
  return hash;
}

/// For each constant, the position of the first with the same bytes. Most differ in their first
/// few, so only the others are read in full.
std::vector<size_t> find_first_equal(const std::vector<Constant>& constants) {
  std::vector<uint64_t> hashes;
  std::map<uint64_t, size_t> sample_counts;
  for (const Constant& constant : constants) {
    ++sample_counts[hashes.emplace_back(hash_of(constant, sample_size))];
  }
  std::map<uint64_t, size_t> first_with_hash;
  std::vector<size_t> firsts;
  for (size_t i = 0; i < constants.size(); ++i) {
    const bool ambiguous = sample_counts[hashes[i]] > 1 && constants[i].byte_size() > sample_size;
    const uint64_t hash = ambiguous ? hash_of(constants[i], UINT64_MAX) : hashes[i];
    const size_t first = first_with_hash.try_emplace(hash, i).first->second;
    firsts.push_back(have_same_bytes(constants[first], constants[i]) ? first : i);
  }
  return firsts;
}

}  // namespace

WeightsFile::WeightsFile(const Graph& graph) {
  std::vector<const Node*> nodes;
  collect_constants(graph, nodes);
  std::vector<Constant> constants;
  for (const Node* node : nodes) {
    const Constant& constant = (*node)[attr::value];
    constants.push_back(constant.type() == ElementType::string ? string_blob(constant) : constant);
  }
  const std::vector<size_t> firsts = find_first_equal(constants);
  for (size_t i = 0; i < nodes.size(); ++i) {
    Range range{0, constants[i].byte_size()};
    if (firsts[i] != i) {
      range = ranges_.at(nodes[firsts[i]]);
    } else if (range.size > 0) {
      range.offset = (size_ + alignment - 1) / alignment * alignment;
      blobs_.push_back({range.offset, constants[i]});
      size_ = range.offset + range.size;
    }
    ranges_[nodes[i]] = range;
  }
}

void WeightsFile::fill(uint64_t start, std::span<std::byte> block) const {
  const uint64_t end = start + block.size();
  uint64_t filled = start;
  auto blob = std::prev(std::ranges::upper_bound(blobs_, start, {}, &Blob::offset));
  for (; blob != blobs_.end() && blob->offset < end; ++blob) {
    const uint64_t from = std::max(blob->offset, start);
    const uint64_t to = std::min(blob->offset + blob->contents.byte_size(), end);
    if (to <= from) continue;
    std::ranges::fill(block.subspan(filled - start, from - filled), std::byte{0});
    blob->contents.read(from - blob->offset, block.subspan(from - start, to - from));
    filled = to;
  }
  std::ranges::fill(block.subspan(filled - start), std::byte{0});
}

void WeightsFile::write_to(const OutputFile& file,
                           const std::function<void(double)>& progress) const {
  // A thread takes several blocks in a row, so that threads seldom wait for one recipe.
  const uint64_t share = block_size * std::clamp<uint64_t>(size_ / block_size / 16, 1, 32);
  parallel_for((size_ + share - 1) / share, [&](size_t index) {
    thread_local std::vector<std::byte> buffer(block_size);
    const uint64_t end = std::min(size_, (index + 1) * share);
    for (uint64_t start = index * share; start < end; start += block_size) {
      const std::span block(buffer.data(), std::min(block_size, end - start));
      fill(start, block);
      file.write(start, block);
    }
    if (progress) progress(1.0 * end / size_);
  });
}

}  // namespace decant::openvino
