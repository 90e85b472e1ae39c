#ifndef MARKVAL_OPTIONS_H_
#define MARKVAL_OPTIONS_H_

#include <chrono>
#include <string>

namespace markval::client {

struct Options {
  std::string workspace = "default";
  // It is sent in clear only to this machine; for any other, it turns on TLS.
  std::string token;
  // Any of these turns on TLS. They are PEM text, and with no `tls_ca` the system's roots are used.
  bool tls = false;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  // The deadline of a quick call, and how long any call waits for a server that has frozen. Once
  // the server has been reached, it is also how long to keep trying while it is away.
  std::chrono::duration<double> timeout = std::chrono::seconds(60);
};

}  // namespace markval::client

#endif  // MARKVAL_OPTIONS_H_
