#ifndef MARKVAL_SERVER_WEB_METRICS_H_
#define MARKVAL_SERVER_WEB_METRICS_H_

#include <memory>
#include <string>

#include "server/host/host.h"

namespace markval {

// A server's Prometheus metrics. No label holds anything that a client chose. Thread-safe.
class Metrics {
 public:
  explicit Metrics(Host& host);
  ~Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;

  void CallBegan();
  void CallEnded(const std::string& method, const std::string& code, double seconds);

  // In the text format.
  std::string Scrape() const;

 private:
  struct Calls;

  Host& host_;
  const std::unique_ptr<Calls> calls_;
};

}  // namespace markval

#endif  // MARKVAL_SERVER_WEB_METRICS_H_
