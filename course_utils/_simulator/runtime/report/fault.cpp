#include "report/fault.h"

#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>

#include <span>
#include <utility>

#include "machine/threads.h"
#include "report/json.h"

namespace sim {
namespace {

std::string first_fault, first_remark;  // see faults.py

std::string json_witness(const char* label, const std::string& stack) {
  return R"({"label": )" + json_string(label) + R"(, "stack": [)" + stack + "]}";
}

std::string json_witnesses(std::initializer_list<Witness> witnesses) {
  std::string all, stack;
  for (const Witness& each : witnesses) {
    if (each.in) append_item(all, json_witness(each.label, json_places(*each.in)));
  }
  if (!all.empty() || !running.in) return all;
  stack = json_places(*running.in);
  for (const Frame* frame = running.frame; frame->caller; frame = frame->caller) {
    append_item(stack, json_places(*frame->call));
  }
  return json_witness("", stack);
}

void keep_first(std::string& record, const char* kind, const std::string& message,
                const std::string& witnesses, const std::string& return_addresses = "") {
  if (!record.empty()) return;
  record = R"({"kind": )" + json_string(kind) + R"(, "message": )" + json_string(message) +
           R"(, "witnesses": [)" + witnesses + R"(], "host_stack": [)" + return_addresses + "]}";
}

const char* hand_over(std::string& record) {
  static std::string taken;
  taken = std::exchange(record, "");
  return taken.c_str();
}

}  // namespace

std::string text(const char* format, ...) {
  char buffer[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  return buffer;
}

void fault(const char* kind, const std::string& message, Witness first, Witness second,
           Witness third) {
  keep_first(first_fault, kind, message, json_witnesses({first, second, third}));
  throw Stopped{};
}

void host_fault(const char* kind, const std::string& message) {
  void* stack[48];
  std::string addresses;
  for (void* address : std::span(stack, backtrace(stack, std::size(stack)))) {
    append_item(addresses, text("%zu", size_t(address)));
  }
  keep_first(first_fault, kind, message, "", addresses);
}

void remark(const char* kind, const std::string& message, Witness witness) {
  keep_first(first_remark, kind, message, json_witnesses({witness}));
}

bool has_fault() { return !first_fault.empty(); }
void forget_fault() { first_fault.clear(); }
bool has_remark() { return !first_remark.empty(); }

SIM_EXPORT const char* sim_take_fault() { return hand_over(first_fault); }
SIM_EXPORT const char* sim_take_remark() { return hand_over(first_remark); }

}  // namespace sim
