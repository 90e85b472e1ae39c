#ifndef MARKVAL_CLIENT_VIEWS_VIEWS_H_
#define MARKVAL_CLIENT_VIEWS_VIEWS_H_

#include <functional>
#include <string>
#include <vector>

#include "markval/client.h"

// What the status page and reports show. A view is a JSON object of protobuf messages, which
// page.js draws. Its text has no `<`, so it can stand in a script element.
namespace markval::views {

// One HTML file that needs no other. With no view, it keeps asking `status.json` for one.
std::string Page(const std::string& view = "null");

// A call of Solve or Evaluate.
struct Solved {
  v1::Model model;
  v1::Question question;
  std::vector<v1::Progress> progress;
  v1::Answer answer;
  v1::Answer best;  // The optimum, where a policy is compared with it.
};
std::string SolveView(const std::string& title, const Solved& solved);

// `session` has its history, and `ask` answers a query about it.
using Ask = std::function<absl::StatusOr<v1::QueryResponse>(const v1::QueryRequest&)>;
std::string SessionView(const std::string& title, const v1::Session& session,
                        const v1::Estimate& estimate, const Ask& ask);

// All that a workspace has, with the details of one session and one policy: those named, or else
// the first that can be drawn.
absl::StatusOr<std::string> WorkspaceView(const client::Client& client, const std::string& session,
                                          const std::string& policy);

// Adds a lattice of a box to a query, with up to `nodes` an axis and 2000 in all. A single short
// axis between integers has those for its nodes. An unbounded box has none.
void AskAboutBox(const v1::Box& box, int nodes, v1::QueryRequest& query);

}  // namespace markval::views

#endif  // MARKVAL_CLIENT_VIEWS_VIEWS_H_
