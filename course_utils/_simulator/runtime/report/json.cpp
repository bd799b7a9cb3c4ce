#include "report/json.h"

#include "ptx/syntax.h"
#include "report/fault.h"

namespace sim {

std::string json_string(const std::string& value) {
  std::string quoted = "\"";
  for (const unsigned char c : value) {
    quoted += c < ' ' || c == '"' || c == '\\' ? text("\\u%04x", c) : std::string(1, c);
  }
  return quoted + '"';
}

std::string json_places(const Location* innermost) {
  std::string places;
  for (const Location* place = innermost; place; place = place->inlined_at) {
    append_item(places, "[" + json_string(*place->file) + text(", %u]", place->line));
  }
  return "[" + places + "]";
}

}  // namespace sim
