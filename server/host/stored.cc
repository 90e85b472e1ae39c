#include "server/host/stored.h"

#include "server/core/learn/exchange.h"
#include "server/store/bytes.h"

namespace markval {
namespace {

template <typename T>
absl::Status Load(std::string_view bytes, Pool& pool, T& object) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Unpack(bytes));
  return Archive::Load(snapshot, object, &pool);
}

template <typename T>
absl::Status LoadShared(const Store::Contents& contents, Pool& pool,
                        std::shared_ptr<const T>& resource) {
  const auto made = std::make_shared<T>();
  resource = made;
  return Load(contents.definition, pool, *made);
}

}  // namespace

Store::Contents ContentsOf(const Model& model) { return {Pack(Archive::Save(model))}; }
Store::Contents ContentsOf(const Policy& policy) { return {Pack(Archive::Save(policy))}; }
Store::Contents ContentsOf(const Session& session) {
  return {Pack(Archive::Save(session.options())), Pack(session.State())};
}

absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<const Model>& model) {
  return LoadShared(contents, pool, model);
}

absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<const Policy>& policy) {
  return LoadShared(contents, pool, policy);
}

absl::Status Restore(const Store::Contents& contents, Pool& pool,
                     std::shared_ptr<Session>& session) {
  SessionOptions options;
  RETURN_IF_ERROR(Load(contents.definition, pool, options));
  ASSIGN_OR_RETURN(session, Session::Create(std::move(options), pool));
  ASSIGN_OR_RETURN(const Snapshot state, Unpack(contents.state));
  return session->LoadState(state, contents.position);
}

}  // namespace markval
