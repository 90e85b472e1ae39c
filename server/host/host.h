#ifndef MARKVAL_SERVER_HOST_HOST_H_
#define MARKVAL_SERVER_HOST_HOST_H_

#include <functional>
#include <thread>

#include "server/core/model/model.h"
#include "server/core/model/policy.h"

#include "server/host/registry.h"
#include "server/host/session.h"
#include "server/pool/pool.h"

namespace markval {

// All that a server holds. Thread-safe.
class Host {
 public:
  explicit Host(int workers);

  Pool& pool() { return pool_; }
  Registry<const Model>& models() { return models_; }
  Registry<const Policy>& policies() { return policies_; }
  Registry<Session>& sessions() { return sessions_; }

  // Does some `work` on a model, and waits for it. Such jobs take turns on the workers, except
  // those too small to be worth the wait. Throws Cancelled once `cancelled` says so.
  void Run(const Model& model, std::function<bool()> cancelled, absl::FunctionRef<void(Job&)> work);

 private:
  Pool pool_;  // First, so that it outlives the sessions that post to it.
  Registry<const Model> models_{"model"};
  Registry<const Policy> policies_{"policy"};
  Registry<Session> sessions_{"session"};
  std::jthread reaper_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_HOST_HOST_H_
