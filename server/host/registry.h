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

#include "server/host/names.h"
#include "server/host/stored.h"

namespace markval {

// The resources of one kind, by workspace and name. Thread-safe. A resource that is removed lives
// on for those who hold it. With a journal, named ones are stored before they can be seen.
template <typename T>
class Registry {
  struct Entry;
  using Key = std::pair<std::string, std::string>;
  using Entries = std::map<Key, Entry>;

 public:
  using Clock = std::chrono::steady_clock;
  using Item = std::pair<std::string, std::shared_ptr<T>>;

  struct Page {
    std::vector<Item> items;
    std::string next_token;
  };

  // Holds a name while the store adds or removes its resource. Others who want the name wait, and
  // it is free afterwards unless it then has a resource or damage to report.
  class Hold {
   public:
    // The registry's lock must be held, and must not be when this ends.
    Hold(Registry& registry, typename Entries::iterator entry)
        : registry_(registry), entry_(entry) {
      entry_->second.busy = true;
    }
    ~Hold() {
      const std::lock_guard lock(registry_.mutex_);
      entry_->second.busy = false;
      if (!entry_->second.resource && entry_->second.damage.ok()) registry_.entries_.erase(entry_);
      registry_.settled_.notify_all();
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    // Gives the name this resource, or none. `id` is its id in the store, or 0.
    void Set(std::shared_ptr<T> resource, int64_t id) {
      if constexpr (std::is_same_v<T, Session>) {
        if (id != 0) resource->Attach(*registry_.journal_, id);
      }
      const std::lock_guard lock(registry_.mutex_);
      entry_->second.resource.swap(resource);  // The old one is freed after the lock.
      entry_->second.id = id;
      entry_->second.damage = absl::OkStatus();
    }

   private:
    Registry& registry_;
    const typename Entries::iterator entry_;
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
                           std::shared_ptr<T> resource, const Origin& origin = {}) {
    Key key{workspace, name};
    std::unique_lock lock = Settled(key);
    RETURN_IF_ERROR(CheckFreeLocked(key, origin.request));
    if (name.empty()) key.second = NewScratchName();
    const auto entry = entries_.try_emplace(key, Entry{nullptr, origin}).first;
    if (entry->second.resource) return Item{name, entry->second.resource};
    Hold hold(*this, entry);
    lock.unlock();
    Store::Resource stored{{workspace, kind_, name, origin.request}};
    if (!name.empty() && journal_ != nullptr) {
      stored.contents = ContentsOf(*resource);
      RETURN_IF_ERROR(journal_->store().Add({&stored, 1}));
    }
    hold.Set(resource, stored.key.id);
    return Item{key.second, std::move(resource)};
  }

  // For a caller that stores several resources together. It never waits.
  absl::StatusOr<std::shared_ptr<Hold>> HoldName(const std::string& workspace,
                                                 const std::string& name) {
    RETURN_IF_ERROR(CheckName(kind_ + " name", name));
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(CheckFreeLocked({workspace, name}, ""));
    return std::make_shared<Hold>(*this, entries_.try_emplace({workspace, name}).first);
  }

  // Adds a resource from the store. One that cannot be read keeps its name, and says why.
  absl::Status Recover(const Store::Key& key, Pool& pool) {
    Entry entry{nullptr, {key.request}, key.id};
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
    std::unique_lock lock = Settled({workspace, name});
    const auto entry = entries_.find({workspace, name});
    if (entry == entries_.end()) return Missing(workspace, name);
    const int64_t id = entry->second.id;
    Hold hold(*this, entry);
    lock.unlock();
    if (id != 0) RETURN_IF_ERROR(journal_->store().Remove(id));
    hold.Set(nullptr, 0);
    return absl::OkStatus();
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

  // Frees the scratch resources whose client is `gone`, and those that nobody holds or has used for
  // an hour before `now`.
  void Expire(Clock::time_point now, absl::FunctionRef<bool(const Origin&)> gone) {
    std::vector<typename Entries::node_type> removed;
    const std::lock_guard lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto place = next++;
      Entry& entry = place->second;
      if (!IsScratchName(place->first.second) || entry.busy) continue;
      if (entry.resource.use_count() > 1) entry.used = now;
      if (now - entry.used >= std::chrono::hours(1) || gone(entry.origin))
        removed.push_back(entries_.extract(place));
    }
  }

 private:
  struct Entry {
    std::shared_ptr<T> resource;  // Null while it is being stored, or if it is damaged.
    Origin origin;
    int64_t id = 0;  // In the store.
    absl::Status damage;
    bool busy = false;  // A Hold has it.
    Clock::time_point used = Clock::now();
  };

  // Takes the lock at a time when the key's entry is not busy.
  std::unique_lock<std::mutex> Settled(const Key& key) {
    std::unique_lock lock(mutex_);
    settled_.wait(lock, [&] { return !entries_.contains(key) || !entries_.at(key).busy; });
    return lock;
  }

  absl::Status Read(int64_t id, Pool& pool, std::shared_ptr<T>& resource) {
    Store& store = journal_->store();
    ASSIGN_OR_RETURN(const Store::Contents contents, store.Read(id));
    RETURN_IF_ERROR(Restore(contents, pool, resource));
    if constexpr (std::is_same_v<T, Session>) {
      RETURN_IF_ERROR(
          store.Replay(id, [&](std::string_view batch) { return resource->Replay(batch); }));
      resource->Attach(*journal_, id);
    }
    return absl::OkStatus();
  }

  absl::Status CheckFreeLocked(const Key& key, const std::string& request) const {
    if (!key.second.empty()) RETURN_IF_ERROR(CheckName(kind_ + " name", key.second));
    const auto found = entries_.find(key);
    if (found == entries_.end()) return CheckLimit(kind_ + "s", std::ssize(entries_) + 1, most_);
    if (!request.empty() && request == found->second.origin.request) return found->second.damage;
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
