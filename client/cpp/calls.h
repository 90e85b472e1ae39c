#ifndef MARKVAL_CLIENT_CPP_CALLS_H_
#define MARKVAL_CLIENT_CPP_CALLS_H_

#include <utility>

#include "absl/status/statusor.h"
#include "client/cpp/connection.h"
#include "proto/chunks.h"

// The ways in which the client makes a call.
namespace markval::client {

template <typename Stub, typename Request, typename Response>
using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

// Gives `attempt` a new call.
template <typename Attempt>
auto Once(const Connection& connection, const Attempt& attempt)
    -> std::invoke_result_t<Attempt, Call&> {
  if (absl::Status usable = CheckNotForked(); !usable.ok()) return usable;
  Call call(connection);
  return attempt(call);
}

// Repeats `attempt` while the server is away. Its calls share an id, so that what one has created
// the next will find.
template <typename Attempt>
auto Retrying(const Connection& connection, const Attempt& attempt) {
  const std::string id = NewId();
  for (Patience patience(connection);;) {
    auto result = Once(connection, [&](Call& call) {
      call.AddMetadata("markval-request", id);
      return attempt(call);
    });
    if (!patience.Retry(result.status())) return result;
  }
}

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Unary(const Connection& connection, Stub& stub,
                               UnaryMethod<Stub, Request, Response> method,
                               const Request& request) {
  return Retrying(connection, [&](Call& call) -> absl::StatusOr<Response> {
    // Saving waits for a solve.
    if constexpr (!requires { request.session(); }) call.SetQuick();
    Response response;
    const absl::Status status = call.Decode((stub.*method)(&call, request, &response));
    if (!status.ok()) return status;
    return response;
  });
}

// A call whose request is just a name, and that of a session if it has room for one.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> ByName(const Connection& connection, Stub& stub,
                                UnaryMethod<Stub, Request, Response> method,
                                const std::string& name, const std::string& session = "") {
  Request request;
  request.set_name(name);
  if constexpr (requires { request.session(); }) request.set_session(session);
  return Unary(connection, stub, method, request);
}

template <typename Item, typename Stub, typename Request, typename Response, typename Items>
absl::StatusOr<std::vector<Item>> AllPages(const Connection& connection, Stub& stub,
                                           UnaryMethod<Stub, Request, Response> method,
                                           const Items& items) {
  std::vector<Item> all;
  Request request;
  do {
    const absl::StatusOr<Response> page = Unary(connection, stub, method, request);
    if (!page.ok()) return page.status();
    all.insert(all.end(), items(*page).begin(), items(*page).end());
    request.mutable_page()->set_token(page->next_page_token());
  } while (!request.page().token().empty());
  return all;
}

// Writes `request` again and again, with the parts that `fill` deals into it, and closes the
// stream. What else the request holds is sent once.
template <typename Stream, typename Request, typename Fill>
void WriteChunks(Stream& stream, Request& request, const Fill& fill) {
  for (Chunks chunks;; request.Clear()) {
    fill(chunks);
    if (!chunks.Next()) return stream.WriteLast(request, grpc::WriteOptions());
    if (!stream.Write(request)) return;
  }
}

template <typename Stream, typename Request>
absl::Status WriteFile(Call& call, Stream& stream, Request& request, std::istream& file) {
  for (bool open = true; open && file; request.Clear()) {
    std::string& bytes = *request.mutable_file();
    bytes.resize(Chunks::kBytes);
    bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
    open = stream.Write(request);
  }
  if (file.bad() || (file.fail() && !file.eof())) {
    call.TryCancel();
    stream.Finish();
    return absl::InvalidArgumentError("the file cannot be read");
  }
  stream.WritesDone();
  return call.Decode(stream.Finish());
}

inline void PutLabels(const v1::Labels& labels, Chunks& chunks, v1::Labels* part) {
  chunks.Put(labels.states(), part->mutable_states());
  chunks.Put(labels.actions(), part->mutable_actions());
  chunks.Put(labels.observations(), part->mutable_observations());
}

inline void PutPolicy(const v1::PolicySource& policy, Chunks& chunks, v1::PolicySource* part) {
  part->set_name(policy.name());
  part->set_uniform(policy.uniform());
  chunks.Put(policy.file(), part->mutable_file());
  *part->mutable_file_columns() = policy.file_columns();
  part->set_exact_labels(policy.exact_labels());
  PutLabels(policy.labels(), chunks, part->mutable_labels());
  part->mutable_vectors()->set_states(policy.vectors().states());
  chunks.Put(policy.vectors().values(), part->mutable_vectors()->mutable_values());
  chunks.Put(policy.vectors().action(), part->mutable_vectors()->mutable_action());
  chunks.Put(policy.vectors().stage(), part->mutable_vectors()->mutable_stage());
  if (policy.has_formulas() && chunks.first_row() == 0)
    *part->mutable_formulas() = policy.formulas();
  if (!policy.has_columns()) return;
  chunks.Put(policy.columns().state(), part->mutable_columns()->mutable_state());
  chunks.Put(policy.columns().action(), part->mutable_columns()->mutable_action());
  chunks.Put(policy.columns().stage(), part->mutable_columns()->mutable_stage());
  chunks.Put(policy.columns().probability(), part->mutable_columns()->mutable_probability());
}

inline void PutTable(const v1::NumberTable& table, Chunks& chunks, v1::NumberTable* part) {
  part->set_columns(table.columns());
  chunks.Put(table.file(), part->mutable_file());
  chunks.Put(table.entries(), part->mutable_entries());
  chunks.Put(table.column(), part->mutable_column());
  chunks.Put(table.value(), part->mutable_value());
}

// Joins the messages of a server stream into one. `take` may first remove what is not to be kept.
template <typename Response, typename Stream, typename Take = std::identity>
absl::StatusOr<Response> ReadAll(Call& call, Stream& stream, const Take& take = {}) {
  Response whole;
  for (Response part; stream.Read(&part); whole.MergeFrom(part)) static_cast<void>(take(part));
  const absl::Status status = call.Decode(stream.Finish());
  if (!status.ok()) return status;
  return whole;
}

template <typename Response, typename Stream>
absl::Status SaveFile(Call& call, Stream& stream, std::ostream& file) {
  const auto save = [&](Response& part) {
    file << part.file();
    part.Clear();
  };
  return ReadAll<Response>(call, stream, save).status();
}

// One field of a call's response, or its error.
template <typename Response, typename Field>
absl::StatusOr<Field> Pick(const absl::StatusOr<Response>& response,
                           const Field& (Response::*field)() const) {
  if (!response.ok()) return response.status();
  return ((*response).*field)();
}

template <typename Value>
absl::StatusOr<Value> Unless(const absl::Status& error, const Value& value) {
  if (!error.ok()) return error;
  return value;
}

}  // namespace markval::client

#endif  // MARKVAL_CLIENT_CPP_CALLS_H_
