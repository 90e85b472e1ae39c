#include "server/web/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "server/core/base/counters.h"
#include "server/pool/machine.h"

namespace markval {

using prometheus::BuildCounter;
using prometheus::BuildGauge;

struct Metrics::Calls {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& ended = BuildCounter()
                                                       .Name("markval_requests_total")
                                                       .Help("Calls that have ended.")
                                                       .Register(registry);
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("markval_request_seconds")
                                                           .Help("How long they lasted.")
                                                           .Register(registry);
  prometheus::Gauge& open = BuildGauge()
                                .Name("markval_open_requests")
                                .Help("Calls under way.")
                                .Register(registry)
                                .Add({});
};

Metrics::Metrics(Host& host) : host_(host), calls_(std::make_unique<Calls>()) {}

Metrics::~Metrics() = default;

void Metrics::CallBegan() { calls_->open.Increment(); }

void Metrics::CallEnded(const std::string& method, const std::string& code, double seconds) {
  static const prometheus::Histogram::BucketBoundaries buckets = {
      3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000};
  calls_->open.Decrement();
  calls_->ended.Add({{"method", method}, {"code", code}}).Increment();
  calls_->seconds.Add({{"method", method}}, buckets).Observe(seconds);
}

std::string Metrics::Scrape() const {
  prometheus::Registry now;
  const auto counter = [&](const std::string& name, const char* help, double value) {
    BuildCounter()
        .Name("markval_" + name + "_total")
        .Help(help)
        .Register(now)
        .Add({})
        .Increment(value);
  };
  const auto gauge = [&](const std::string& name, const char* help, double value,
                         const prometheus::Labels& labels = {}) {
    BuildGauge().Name("markval_" + name).Help(help).Register(now).Add(labels).Set(value);
  };
  const Counters& done = counters();
  counter("transitions", "Transitions applied from streams and logs.", done.transitions);
  counter("commits", "Groups of batches committed to disk.", done.commits);
  counter("failed_commits", "Attempts at those that failed.", done.failed_commits);
  counter("commit_seconds", "Time spent on both.", done.commit_seconds);
  gauge("uncommitted_bytes", "Batches waiting for the disk.", done.uncommitted_bytes);
  gauge("queued_solves", "Solves waiting for a worker.", done.queued_solves);
  gauge("running_solves", "Solves at work.", done.running_solves);
  gauge("memory_bytes", "Resident memory.", ResidentMemory());
  gauge("memory_limit_bytes", "The limit on it.", limits().memory);
  host_
      .ForEachKind([&](const auto& registry) {
        gauge("resources", "Hosted resources, named or scratch.", registry.size(),
              {{"kind", registry.kind()}});
        return absl::OkStatus();
      })
      .IgnoreError();
  const prometheus::TextSerializer text;
  return text.Serialize(calls_->registry.Collect()) + text.Serialize(now.Collect());
}

}  // namespace markval
