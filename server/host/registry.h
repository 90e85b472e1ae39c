#ifndef MARKVAL_SERVER_HOST_REGISTRY_H_
#define MARKVAL_SERVER_HOST_REGISTRY_H_

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "server/host/names.h"
#include "server/host/stored.h"

namespace markval {

// The resources of one kind, by workspace and name. Thread-safe. A resource that is removed lives
// on for those who hold it. With a journal, named ones are stored before they can be seen.
template <typename T>
class Registry {
 public:
  using Clock = std::chrono::steady_clock;
  using Item = std::pair<std::string, std::shared_ptr<T>>;

  struct Page {
    std::vector<Item> items;
    std::string next_token;
  };

  // `kind` is the word for a resource, in messages and in the store.
  explicit Registry(std::string kind, Journal* journal = nullptr, int64_t most = INT64_MAX)
      : kind_(std::move(kind)), journal_(journal), most_(most) {}

  const std::string& kind() const { return kind_; }
  size_t size() const {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  // Whether Add would take this name now, so that a long upload can be refused at its start.
  absl::Status CheckFree(const std::string& workspace, const std::string& name,
                         const std::string& request = "") const {
    const std::lock_guard lock(mutex_);
    return CheckFreeLocked({workspace, name}, request);
  }

  // An empty `name` gets a new scratch one. Where the same `request` has made a resource of this
  // name already, it returns that.
  absl::StatusOr<Item> Add(const std::string& workspace, const std::string& name,
                           std::shared_ptr<T> resource, const std::string& request = "") {
    Key key{workspace, name};
    std::unique_lock lock = Settled(key);
    RETURN_IF_ERROR(CheckFreeLocked(key, request));
    if (name.empty()) key.second = NewScratchName();
    const auto entry = entries_.try_emplace(key, Entry{nullptr, request}).first;
    if (entry->second.resource) return Item{name, entry->second.resource};
    if (!name.empty() && journal_ != nullptr) {
      const absl::Cleanup settle = Unsettle(entry, lock, [&] { return entry->second.id == 0; });
      ASSIGN_OR_RETURN(const int64_t id, journal_->store().Add({workspace, kind_, name, request},
                                                               ContentsOf(*resource)));
      if constexpr (std::is_same_v<T, Session>) resource->Attach(*journal_, id);
      const std::lock_guard adding(mutex_);
      entry->second.id = id;
    }
    entry->second.resource = resource;
    return Item{key.second, std::move(resource)};
  }

  // Adds a resource from the store. One that cannot be read keeps its name, and says why.
  absl::Status Recover(const Store::Key& key, Pool& pool) {
    Entry entry{nullptr, key.request, key.id};
    if (const absl::Status status = Read(key.id, pool, entry.resource); !status.ok()) {
      entry.resource = nullptr;
      entry.damage = Error(ReasonOf(status) == kOverLimit.word ? kOverLimit : kDamaged,
                           "the stored {} {} of workspace {} cannot be read: {}", kind_,
                           Quote(key.name), Quote(key.workspace), std::string(status.message()));
    }
    const std::lock_guard lock(mutex_);
    return (entries_[{key.workspace, key.name}] = std::move(entry)).damage;
  }

  absl::StatusOr<std::shared_ptr<T>> Get(const std::string& workspace, const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find({workspace, name});
    if (found != entries_.end()) RETURN_IF_ERROR(found->second.damage);
    if (found == entries_.end() || !found->second.resource) return Missing(workspace, name);
    found->second.used = Clock::now();
    return found->second.resource;
  }

  absl::Status Remove(const std::string& workspace, const std::string& name) {
    std::shared_ptr<T> kept;  // Freed after the lock is released.
    std::unique_lock lock = Settled({workspace, name});
    const auto entry = entries_.find({workspace, name});
    if (entry == entries_.end()) return Missing(workspace, name);
    kept = entry->second.resource;
    const int64_t id = entry->second.id;
    absl::Status status;
    const absl::Cleanup settle = Unsettle(entry, lock, [&] { return status.ok(); });
    if (id != 0) status = journal_->store().Remove(id);
    return absl::Status(status);
  }

  // `size` and `token` mean what they do in Page, in common.proto.
  absl::StatusOr<Page> List(const std::string& workspace, int size,
                            const std::string& token) const {
    if (size < 0) return Error(kBadOption, "page.size is {}; it must not be negative", size);
    ASSIGN_OR_RETURN(const std::string after, NameOfPageToken(token));
    const size_t most = size == 0 ? 100 : std::min(size, 1000);
    const std::lock_guard lock(mutex_);
    Page page;
    for (auto entry = entries_.upper_bound({workspace, after});
         entry != entries_.end() && entry->first.first == workspace; ++entry) {
      if (page.items.size() == most) {
        page.next_token = PageTokenAfter(page.items.back().first);
        break;
      }
      if (entry->second.resource)
        page.items.emplace_back(entry->first.second, entry->second.resource);
    }
    return page;
  }

  // The named resources of a workspace, which fails if one is damaged, or else those of all.
  absl::StatusOr<std::vector<Item>> Named(const std::string* workspace) const {
    const std::lock_guard lock(mutex_);
    std::vector<Item> items;
    for (const auto& [key, entry] : entries_) {
      if (IsScratchName(key.second) || (workspace != nullptr && key.first != *workspace)) continue;
      if (workspace != nullptr) RETURN_IF_ERROR(entry.damage);
      if (entry.resource) items.emplace_back(key.second, entry.resource);
    }
    return items;
  }

  // Frees the scratch resources that nobody holds or has used for an hour before `now`.
  void Expire(Clock::time_point now) {
    std::vector<typename Entries::node_type> removed;
    const std::lock_guard lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (entry->second.resource.use_count() > 1) entry->second.used = now;
      if (IsScratchName(entry->first.second) && now - entry->second.used >= std::chrono::hours(1))
        removed.push_back(entries_.extract(entry));
    }
  }

 private:
  struct Entry {
    std::shared_ptr<T> resource;  // Null while it is being stored, or if it is damaged.
    std::string request;
    int64_t id = 0;  // In the store.
    absl::Status damage;
    bool busy = false;  // The store is adding or removing it.
    Clock::time_point used = Clock::now();
  };
  using Key = std::pair<std::string, std::string>;
  using Entries = std::map<Key, Entry>;

  // Takes the lock at a time when the key's entry is not busy.
  std::unique_lock<std::mutex> Settled(const Key& key) {
    std::unique_lock lock(mutex_);
    settled_.wait(lock, [&] { return !entries_.contains(key) || !entries_.at(key).busy; });
    return lock;
  }

  // Makes an entry busy and lets the lock go. The result undoes both, and erases it if it is
  // `gone`.
  template <typename Gone>
  auto Unsettle(typename Entries::iterator entry, std::unique_lock<std::mutex>& lock, Gone gone) {
    entry->second.busy = true;
    entry->second.used = Clock::now();
    lock.unlock();
    return [this, entry, &lock, gone] {
      lock.lock();
      entry->second.busy = false;
      if (gone()) entries_.erase(entry);
      settled_.notify_all();
    };
  }

  absl::Status Read(int64_t id, Pool& pool, std::shared_ptr<T>& resource) {
    Store& store = journal_->store();
    ASSIGN_OR_RETURN(const Store::Contents contents, store.Read(id));
    RETURN_IF_ERROR(Restore(contents, pool, resource));
    if constexpr (std::is_same_v<T, Session>) {
      RETURN_IF_ERROR(store.Replay(
          id, contents.position, [&](std::string_view batch) { return resource->Replay(batch); }));
      resource->Attach(*journal_, id);
    }
    return absl::OkStatus();
  }

  absl::Status CheckFreeLocked(const Key& key, const std::string& request) const {
    if (!key.second.empty()) RETURN_IF_ERROR(CheckName(kind_ + " name", key.second));
    const auto found = entries_.find(key);
    if (found == entries_.end()) return CheckLimit(kind_ + "s", std::ssize(entries_) + 1, most_);
    if (!request.empty() && request == found->second.request) return found->second.damage;
    return Error(kAlreadyExists, "workspace {} already has a {} named {}", Quote(key.first), kind_,
                 Quote(key.second));
  }

  absl::Status Missing(const std::string& workspace, const std::string& name) const {
    return Error(kNotFound, "workspace {} has no {} named {}", Quote(workspace), kind_,
                 Quote(name));
  }

  const std::string kind_;
  Journal* const journal_;
  const int64_t most_;
  mutable std::mutex mutex_;
  std::condition_variable settled_;
  Entries entries_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_REGISTRY_H_
