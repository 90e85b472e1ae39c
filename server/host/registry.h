#ifndef MARKVAL_SERVER_HOST_REGISTRY_H_
#define MARKVAL_SERVER_HOST_REGISTRY_H_

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/core/error.h"
#include "server/host/names.h"

namespace markval {

// The resources of one kind, by workspace and name. Thread-safe. A resource that is removed lives
// on for those who hold it.
template <typename T>
class Registry {
 public:
  using Clock = std::chrono::steady_clock;

  struct Page {
    std::vector<std::pair<std::string, std::shared_ptr<T>>> items;
    std::string next_token;
  };

  // `kind` is the word for a resource in messages.
  explicit Registry(std::string kind) : kind_(std::move(kind)) {}

  // Whether Add would take this name now, so that a long upload can be refused at its start.
  absl::Status CheckFree(const std::string& workspace, const std::string& name) const {
    const std::lock_guard lock(mutex_);
    return CheckFreeLocked(workspace, name);
  }

  // Returns the name, which is a new scratch name if `name` is empty.
  absl::StatusOr<std::string> Add(const std::string& workspace, std::string name,
                                  std::shared_ptr<T> resource) {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(CheckFreeLocked(workspace, name));
    if (name.empty()) name = NewScratchName();
    entries_[{workspace, name}] = {std::move(resource), Clock::now()};
    return name;
  }

  absl::StatusOr<std::shared_ptr<T>> Get(const std::string& workspace, const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find({workspace, name});
    if (found == entries_.end()) return Missing(workspace, name);
    found->second.used = Clock::now();
    return found->second.resource;
  }

  absl::Status Remove(const std::string& workspace, const std::string& name) {
    typename Entries::node_type removed;  // Freed after the lock is released.
    const std::lock_guard lock(mutex_);
    removed = entries_.extract({workspace, name});
    return removed ? absl::OkStatus() : Missing(workspace, name);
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
      page.items.emplace_back(entry->first.second, entry->second.resource);
    }
    return page;
  }

  // Frees the scratch resources that nobody holds or has used for an hour before `now`.
  void Expire(Clock::time_point now) {
    std::vector<typename Entries::node_type> removed;
    const std::lock_guard lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (entry->second.resource.use_count() > 1) entry->second.used = now;
      if (IsScratchName(entry->first.second) && now - entry->second.used >= std::chrono::hours(1)) {
        removed.push_back(entries_.extract(entry));
      }
    }
  }

 private:
  struct Entry {
    std::shared_ptr<T> resource;
    Clock::time_point used;
  };
  using Entries = std::map<std::pair<std::string, std::string>, Entry>;

  absl::Status CheckFreeLocked(const std::string& workspace, const std::string& name) const {
    if (name.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckName(kind_ + " name", name));
    if (!entries_.contains({workspace, name})) return absl::OkStatus();
    return Error(kAlreadyExists, "workspace {} already has a {} named {}", Quote(workspace), kind_,
                 Quote(name));
  }

  absl::Status Missing(const std::string& workspace, const std::string& name) const {
    return Error(kNotFound, "workspace {} has no {} named {}", Quote(workspace), kind_,
                 Quote(name));
  }

  const std::string kind_;
  mutable std::mutex mutex_;
  Entries entries_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_REGISTRY_H_
