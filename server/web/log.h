#ifndef MARKVAL_SERVER_WEB_LOG_H_
#define MARKVAL_SERVER_WEB_LOG_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

// The server's log: one line of logfmt on standard error for each event.
namespace markval {

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

// Nothing is logged until this is called, with the lowest level to keep, as in "info".
void StartLog(const std::string& level);

bool Logs(Level level);
// Values are quoted and escaped, so that no text can forge a line or a field.
void Log(Level level, const std::string& message,
         std::initializer_list<std::pair<const char*, std::string>> fields = {});

}  // namespace markval

#endif  // MARKVAL_SERVER_WEB_LOG_H_
