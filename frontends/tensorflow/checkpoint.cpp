#include "decant/frontends/tensorflow/checkpoint.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/error.h"

namespace decant::tensorflow {
namespace {

std::map<std::string, std::string> read_table(const std::string& path) {
  const auto check = [&](const leveldb::Status& status) {
    require(status.ok(), "'{}' is damaged ({}); save or download the model again", path,
            status.ToString());
  };
  const uint64_t size = File::open(path)->size();
  leveldb::RandomAccessFile* opened_file = nullptr;
  check(leveldb::Env::Default()->NewRandomAccessFile(path, &opened_file));
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);

  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened_table = nullptr;
  check(leveldb::Table::Open(options, file.get(), size, &opened_table));
  const std::unique_ptr<leveldb::Table> table(opened_table);

  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(reading));
  std::map<std::string, std::string> rows;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    rows.emplace(row->key().ToString(), row->value().ToString());
  }
  check(row->status());
  return rows;
}

}  // namespace

Checkpoint::Checkpoint(const std::string& prefix) : index_path_(prefix + ".index") {
  proto::CheckpointHeader header;
  for (const auto& [key, bytes] : read_table(index_path_)) {
    require(key.empty() ? header.ParseFromString(bytes) : entries_[key].ParseFromString(bytes),
            "the entry '{}' of '{}' is damaged", key, index_path_);
  }
  require(header.endianness() == 0, "'{}' is big-endian, which is not supported", index_path_);
  for (int shard = 0; shard < header.num_shards(); ++shard) {
    shards_.push_back(
        File::open(concat("{}.data-{:05}-of-{:05}", prefix, shard, header.num_shards())));
  }
}

Constant Checkpoint::read(const std::string& key) const {
  const auto found = entries_.find(key);
  require(found != entries_.end(), "'{}' has no entry '{}'", index_path_, key);
  const proto::CheckpointEntry& entry = found->second;
  const ElementType type = type_of(entry.dtype());
  require(entry.slices().empty() && type != ElementType::string,
          "'{}' is stored in slices or holds strings, which is not supported; freeze the graph",
          key);
  require(entry.shard_id() >= 0 && entry.shard_id() < std::ssize(shards_),
          "the entry '{}' of '{}' is damaged", key, index_path_);
  const std::shared_ptr<const File>& shard = shards_[entry.shard_id()];
  Constant contents(type, shape_of(entry.shape()).to_ints(), file_range(shard, entry.offset()));
  require(contents.byte_size() == entry.size() && entry.offset() <= shard->size() &&
              entry.size() <= shard->size() - entry.offset(),
          "'{}' is cut short or does not belong to its index; save or download the model again",
          shard->path());
  return contents;
}

std::vector<std::string> Checkpoint::files() const {
  std::vector<std::string> paths{index_path_};
  for (const std::shared_ptr<const File>& shard : shards_) {
    paths.push_back(shard->path());
  }
  return paths;
}

}  // namespace decant::tensorflow
