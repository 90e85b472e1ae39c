#include "server/web/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <nlohmann/json.hpp>

namespace markval {
namespace {

spdlog::logger& Logger() {
  static auto* const logger = [] {  // Threads may log as the program exits.
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
    made->set_level(spdlog::level::off);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum Rank(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

std::string Quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace

void StartLog(const std::string& level) { Logger().set_level(spdlog::level::from_str(level)); }

bool Logs(Level level) { return Logger().should_log(Rank(level)); }

void Log(Level level, const std::string& message,
         std::initializer_list<std::pair<const char*, std::string>> fields) {
  if (!Logs(level)) return;
  std::string line = "msg=" + Quoted(message);
  for (const auto& [name, value] : fields) {
    if (!value.empty()) line += fmt::format(" {}={}", name, Quoted(value));
  }
  Logger().log(Rank(level), line);
}

}  // namespace markval
