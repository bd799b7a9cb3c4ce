// Reports go to Python as JSON.
#pragma once

#include <string>

#include "code/instruction.h"

namespace sim {

std::string json_string(const std::string& value);
// The lines that the instruction came from, innermost first: [["file", 12], ...]
std::string json_places(const Location* innermost);
inline std::string json_places(const Instruction& in) { return json_places(in.location); }

// Adds to the inside of a list or an object.
inline void append_item(std::string& items, const std::string& item) {
  items += (items.empty() ? "" : ", ") + item;
}

}  // namespace sim
