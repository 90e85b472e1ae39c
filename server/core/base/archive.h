#ifndef MARKVAL_SERVER_CORE_BASE_ARCHIVE_H_
#define MARKVAL_SERVER_CORE_BASE_ARCHIVE_H_

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "server/core/base/error.h"
#include "server/core/base/limits.h"
#include "server/core/base/memory.h"

namespace markval {
class Pool;
inline namespace model {
struct Spaces;
}  // namespace model
}  // namespace markval

namespace markval::inline base {

// An object's state, as named arrays of bytes. These are stored, so any change to an `Exchange` but
// an `Added` field is a change of the format in docs/storage.md.
using Snapshot = std::map<std::string, std::string>;

// Saves or loads the fields that an object shows it, so that the object lists them once, in a
// method or function `Exchange`. A field is such an object, a number, a record of numbers with no
// padding, or a vector, string, optional or shared pointer of those.
//
// A snapshot may come from a client, so `Exchange` must require all that keeps the object in
// bounds.
class Archive {
 public:
  // Throws std::bad_alloc rather than pass the memory limit.
  template <typename Object>
  static Snapshot Save(const Object& object) {
    Archive archive;
    archive.Visit(const_cast<Object&>(object));  // Saving changes nothing that can be seen.
    return std::move(archive.saved_);
  }

  // The object must have been made with the options of the one that was saved. After a failure it
  // is fit only to be destroyed.
  template <typename Object>
  static absl::Status Load(const Snapshot& snapshot, Object& object, Pool* workers = nullptr) {
    Archive archive;
    archive.pool = workers;
    archive.loaded_ = &snapshot;
    archive.Visit(object);
    return archive.status_;
  }

  // False again once a load has failed.
  bool loading() const { return loaded_ != nullptr && status_.ok(); }

  template <typename T>
  void operator()(const std::string& name, T& field) {
    if (!status_.ok()) return;
    if constexpr (requires { field.Exchange(*this); } || requires { Exchange(*this, field); }) {
      const std::string outer = std::exchange(prefix_, prefix_ + name + '/');
      Visit(field);
      prefix_ = outer;
    } else if constexpr (std::is_same_v<T, bool>) {
      uint8_t byte = field ? 1 : 0;
      Bytes(name, &byte, 1);
      if (loading()) field = byte != 0;
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      Bytes(name, &field, sizeof field);
    } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      constexpr size_t kSize = sizeof(typename T::value_type);
      if (loading()) field.resize(Find(name).size() / kSize);
      Bytes(name, field.data(), field.size() * kSize);
    } else {
      uint64_t count = field.size();
      (*this)(name, count);
      if (loading() && Require(count <= loaded_->size(), name)) field.resize(count);
      for (size_t i = 0; i < field.size(); ++i) (*this)(name + '/' + std::to_string(i), field[i]);
    }
  }

  template <typename T>
  void operator()(const std::string& name, std::optional<T>& field) {
    if (!Present(name, field.has_value())) return;
    (*this)(name, loading() ? field.emplace() : *field);
  }

  template <typename T>
  void operator()(const std::string& name, std::shared_ptr<const T>& field) {
    if (!Present(name, field != nullptr)) return;
    if (loading()) field = std::make_shared<T>();
    (*this)(name, const_cast<T&>(*field));
  }

  // A snapshot within this one.
  void operator()(const std::string& name, Snapshot& field) {
    const std::string start = prefix_ + name + '/';
    if (loaded_ == nullptr) {
      for (auto& [key, bytes] : field) Keep(start + key, bytes);
      return;
    }
    for (auto entry = loaded_->lower_bound(start);
         entry != loaded_->end() && entry->first.starts_with(start); ++entry) {
      field[entry->first.substr(start.size())] = entry->second;
    }
  }

  // A field that older snapshots lack, where it keeps the value that it has. So adding one needs no
  // new format.
  template <typename T>
  void Added(const std::string& name, T& field) {
    if (loaded_ == nullptr || Has(name)) (*this)(name, field);
  }

  // Whether the snapshot being loaded has a field, of any kind.
  bool Has(const std::string& name) const {
    const auto within = loaded_->lower_bound(prefix_ + name + '/');
    return loaded_->contains(prefix_ + name) || loaded_->contains(prefix_ + name + '?') ||
           (within != loaded_->end() && within->first.starts_with(prefix_ + name + '/'));
  }

  // A vector that must keep the size that it has.
  template <typename T>
  void Fixed(const std::string& name, T& field) {
    Bytes(name, field.data(), field.size() * sizeof(typename T::value_type));
  }

  // Each of these fails a load unless it holds, and says whether all is well so far.
  bool Require(bool holds, std::string_view name) {
    if (loading() && !holds)
      status_ = Error(kDamaged, "its {} is missing or invalid", Quote(prefix_ + std::string(name)));
    return status_.ok();
  }
  bool Require(const absl::Status& status) {
    if (loading() && !status.ok()) status_ = Error(kDamaged, "{}", std::string(status.message()));
    return status_.ok();
  }
  template <typename Indices>
  bool Within(const Indices& indices, size_t end, std::string_view name) {
    return Require(
        !loading() ||
            std::ranges::all_of(indices, [end](auto i) { return static_cast<size_t>(i) < end; }),
        name);
  }

  // Those that the states of the fields must be in.
  const Spaces* spaces = nullptr;
  // For loading a policy, which may have to be solved for again.
  Pool* pool = nullptr;

 private:
  template <typename Object>
  void Visit(Object& object) {
    if constexpr (requires { object.Exchange(*this); }) {
      object.Exchange(*this);
    } else {
      Exchange(*this, object);
    }
  }

  bool Present(const std::string& name, bool present) {
    (*this)(name + '?', present);
    return present && status_.ok();
  }

  std::string_view Find(const std::string& name) {
    const auto found = loaded_->find(prefix_ + name);
    return Require(found != loaded_->end(), name) ? found->second : std::string_view();
  }

  void Keep(const std::string& key, std::string_view bytes) {
    // With room for the copy that is made to store or send it.
    if (bytes.size() > 1 << 20) ReserveOrThrow(2.0 * static_cast<double>(bytes.size()));
    saved_[key] = bytes;
  }

  void Bytes(const std::string& name, void* data, size_t size) {
    if (loaded_ == nullptr) {
      Keep(prefix_ + name, {static_cast<const char*>(data), size});
    } else if (loading()) {
      const std::string_view bytes = Find(name);
      if (Require(bytes.size() == size, name) && size > 0) std::memcpy(data, bytes.data(), size);
    }
  }

  const Snapshot* loaded_ = nullptr;
  Snapshot saved_;
  std::string prefix_;
  absl::Status status_;
};

}  // namespace markval::inline base

#endif  // MARKVAL_SERVER_CORE_BASE_ARCHIVE_H_
