#include "client/views/views.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_replace.h"

namespace markval::views {
namespace {

// Past so many states, a report has only the first few, and a live session none.
constexpr int kMostStates = 250'000;
constexpr int kFirstStates = 1000;
constexpr int kMostDraws = 20'000;
constexpr int kMostLiveStates = 20'000;

constexpr char kPage[] =
#include "page.inc"
    ;

class Object {
 public:
  Object& Add(const char* key, const google::protobuf::Message& message) {
    return AddJson(key, Json(message));
  }
  Object& Add(const char* key, const std::string& text) {
    google::protobuf::StringValue message;
    message.set_value(text);
    return Add(key, message);
  }
  template <typename Message>
  Object& Add(const char* key, const std::vector<Message>& messages) {
    std::vector<std::string> items(messages.size());
    std::ranges::transform(messages, items.begin(), Json);
    return AddJson(key, fmt::format("[{}]", fmt::join(items, ",")));
  }
  std::string text() const { return absl::StrReplaceAll('{' + members_ + '}', {{"<", "\\u003c"}}); }

 private:
  static std::string Json(const google::protobuf::Message& message) {
    google::protobuf::util::JsonPrintOptions options;
    options.always_print_primitive_fields = true;
    std::string json;
    return google::protobuf::util::MessageToJsonString(message, &json, options).ok() ? json
                                                                                     : "null";
  }
  Object& AddJson(const char* key, const std::string& json) {
    members_ += fmt::format(R"({}"{}":{})", members_.empty() ? "" : ",", key, json);
    return *this;
  }

  std::string members_;
};

// The parts of an answer that are drawn.
v1::Answer Shown(const v1::Answer& answer) {
  const int states = answer.summary().states();
  const auto first = [count = states > kMostStates ? kFirstStates : states](const auto& all,
                                                                            auto* part) {
    part->Add(all.begin(), all.begin() + std::min(count, all.size()));
  };
  v1::Answer shown;
  *shown.mutable_summary() = answer.summary();
  first(answer.columns().values(), shown.mutable_columns()->mutable_values());
  first(answer.columns().gains(), shown.mutable_columns()->mutable_gains());
  first(answer.columns().policy(), shown.mutable_columns()->mutable_policy());
  first(answer.columns().deviation(), shown.mutable_columns()->mutable_deviation());
  if (answer.columns().occupancy_size() <= kMostStates)
    *shown.mutable_columns()->mutable_occupancy() = answer.columns().occupancy();
  if (answer.columns().q_state_size() <= kMostStates && !answer.columns().chances().empty()) {
    *shown.mutable_columns()->mutable_q_state() = answer.columns().q_state();
    *shown.mutable_columns()->mutable_q_action() = answer.columns().q_action();
    const auto chances = answer.columns().chances().begin();
    shown.mutable_columns()->mutable_chances()->Add(chances,
                                                    chances + answer.columns().q_state_size());
  }
  for (const v1::Numbers& column : answer.draws()) {
    v1::Numbers& own = *shown.add_draws();
    own.set_name(column.name());
    own.mutable_values()->Add(column.values().begin(),
                              column.values().begin() + std::min(column.values_size(), kMostDraws));
  }
  first(answer.labels().states(), shown.mutable_labels()->mutable_states());
  *shown.mutable_labels()->mutable_actions() = answer.labels().actions();
  if (states == 2) *shown.mutable_vectors() = answer.vectors();
  return shown;
}

// Adds a session and what it has learned, at states that can be drawn.
void AddSession(const v1::Session& session, const Ask& ask, int most_states, Object& view) {
  const v1::SessionSpec& spec = session.spec();
  v1::QueryRequest query;
  query.set_session(spec.name());
  if (!spec.has_box()) {
    query.set_all_states(spec.states() <= most_states);
  } else if (spec.model().empty() && spec.box().low_size() <= 2) {
    AskAboutBox(spec.box(), spec.box().low_size() == 1 ? 201 : 41, query);
  } else if (spec.box().low_size() == 2) {
    for (int percent = 0; percent <= 100; ++percent) {
      query.add_state_vector(percent / 100.0);
      query.add_state_vector(1 - percent / 100.0);
    }
  }
  view.Add("session", session).Add("query", query);
  const auto learned = ask(query);
  learned.ok() ? view.Add("learned", *learned)
               : view.Add("problem", std::string(learned.status().message()));
}

}  // namespace

std::string Page(const std::string& view) {
  return absl::StrReplaceAll(kPage, {{"{{view}}", view}});
}

std::string SolveView(const std::string& title, const Solved& solved) {
  v1::Question question = solved.question;
  question.clear_feature_table();
  question.clear_state_weights();
  question.clear_terminal_values();
  question.clear_initial_values();
  question.clear_reward_table();
  question.clear_stage_table();
  question.clear_draw_table();
  Object view;
  view.Add("title", title).Add("model", solved.model).Add("question", question);
  view.Add("progress", solved.progress).Add("answer", Shown(solved.answer));
  if (solved.best.has_summary()) view.Add("best", Shown(solved.best));
  return view.text();
}

std::string SessionView(const std::string& title, const v1::Session& session,
                        const v1::Estimate& estimate, const Ask& ask) {
  Object view;
  AddSession(session, ask, kMostStates, view);
  return view.Add("title", title).Add("estimate", estimate).text();
}

absl::StatusOr<std::string> WorkspaceView(const client::Client& client, const std::string& session,
                                          const std::string& policy) {
  const auto models = client.ListModels();
  const auto policies = client.ListPolicies();
  const auto sessions = client.ListSessions();
  const auto solves = client.ListSolves();
  for (const auto& status :
       {models.status(), policies.status(), sessions.status(), solves.status()}) {
    if (!status.ok()) return status;
  }
  Object view;
  view.Add("models", *models)
      .Add("policies", *policies)
      .Add("sessions", *sessions)
      .Add("solves", *solves);

  // What is deleted meanwhile is left out.
  auto chosen =
      std::ranges::find(*sessions, session, [](const auto& s) { return s.spec().name(); });
  if (chosen == sessions->end()) chosen = sessions->begin();
  if (const auto whole = chosen == sessions->end() ? absl::NotFoundError("")
                                                   : client.GetSession(chosen->spec().name());
      whole.ok()) {
    AddSession(*whole, std::bind_front(&client::Client::Query, client), kMostLiveStates, view);
    v1::QueryRequest query;
    query.set_session(chosen->spec().name());
    query.set_estimate(true);
    if (const auto mean = client.Query(query); mean.ok()) view.Add("estimate", mean->estimate());
  }
  const auto drawn = std::ranges::find_if(*policies, [&](const v1::Policy& one) {
    return one.vectors() > 0 && one.box().low_size() == 2 &&
           (policy.empty() || one.name() == policy);
  });
  if (drawn != policies->end()) {
    if (const auto content = client.ReadPolicy(drawn->name()); content.ok())
      view.Add("policy", drawn->name()).Add("content", *content);
  }
  return view.text();
}

void AskAboutBox(const v1::Box& box, int nodes, v1::QueryRequest& query) {
  const int axes = box.low_size();
  const double side = box.high(0) - box.low(0);
  nodes = std::min(nodes, static_cast<int>(std::pow(2000, 1.0 / axes)));
  if (axes == 1 && side > 1 && side <= 2000 && box.low(0) == std::floor(box.low(0)) &&
      side == std::floor(side)) {
    nodes = static_cast<int>(side) + 1;
  }
  constexpr double kLargestCoordinate = 1e30;  // A box that goes further is as good as unbounded.
  const auto finite = [](double x) { return std::abs(x) <= kLargestCoordinate; };
  if (nodes < 2 || !std::ranges::all_of(box.low(), finite) ||
      !std::ranges::all_of(box.high(), finite))
    return;
  for (int point = 0, stride = static_cast<int>(std::pow(nodes, axes)); point < stride; ++point) {
    for (int j = 0, step = stride / nodes; j < axes; ++j, step /= nodes) {
      const int node = point / step % nodes;
      const double x = std::lerp(box.low(j), box.high(j), 1.0 * node / (nodes - 1));
      const bool zero = std::abs(x) < 1e-12 * std::abs(box.low(j));
      // Rounding gives the nodes short names.
      query.add_state_vector(std::strtod(fmt::format("{:.10g}", zero ? 0 : x).c_str(), nullptr));
    }
  }
}

}  // namespace markval::views
