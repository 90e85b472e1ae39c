#ifndef MARKVAL_SERVER_CORE_ARCHIVE_H_
#define MARKVAL_SERVER_CORE_ARCHIVE_H_

#include <cstring>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/core/error.h"

namespace markval {

// An object's state, as named arrays of bytes.
using Snapshot = std::map<std::string, std::string>;

// Saves or loads the fields that an object shows it, so that the object lists them once, in a
// method `Exchange(Archive&)`. A field is a number, a record of numbers with no padding, or a
// vector or string of those.
class Archive {
 public:
  template <typename Object>
  static Snapshot Save(Object& object) {
    Archive archive;
    object.Exchange(archive);
    return std::move(archive.saved_);
  }

  // The object must have been made with the options of the one that was saved.
  template <typename Object>
  static absl::Status Load(const Snapshot& snapshot, Object& object) {
    Archive archive;
    archive.loaded_ = &snapshot;
    object.Exchange(archive);
    return archive.status_;
  }

  bool loading() const { return loaded_ != nullptr; }

  template <typename T>
  void operator()(const std::string& name, T& field) {
    if constexpr (requires { field.Exchange(*this); }) {
      const std::string outer = std::exchange(prefix_, prefix_ + name + '/');
      field.Exchange(*this);
      prefix_ = outer;
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      Bytes(name, &field, sizeof field);
    } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      constexpr size_t kSize = sizeof(typename T::value_type);
      if (loading()) field.resize(Find(name).size() / kSize);
      Bytes(name, field.data(), field.size() * kSize);
    } else {
      uint64_t count = field.size();
      (*this)(name, count);
      field.resize(count);
      for (size_t i = 0; i < count; ++i) (*this)(name + '/' + std::to_string(i), field[i]);
    }
  }

 private:
  std::string_view Find(const std::string& name) {
    const auto found = loaded_->find(prefix_ + name);
    if (found != loaded_->end()) return found->second;
    Fail(name);
    return {};
  }

  void Bytes(const std::string& name, void* data, size_t size) {
    if (!loading()) {
      saved_[prefix_ + name].assign(static_cast<const char*>(data), size);
    } else if (const std::string_view bytes = Find(name); bytes.size() != size) {
      Fail(name);
    } else if (size > 0) {
      std::memcpy(data, bytes.data(), size);
    }
  }

  void Fail(const std::string& name) {
    status_.Update(absl::DataLossError(
        fmt::format("the snapshot's {}{} is missing or cut short", prefix_, name)));
  }

  const Snapshot* loaded_ = nullptr;
  Snapshot saved_;
  std::string prefix_;
  absl::Status status_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_CORE_ARCHIVE_H_
