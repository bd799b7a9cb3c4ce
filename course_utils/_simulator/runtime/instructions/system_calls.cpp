// The functions that a GPU's driver supplies: printf and assert.
#include <stdio.h>
#include <string.h>

#include "code/declarations.h"
#include "instructions/calls.h"
#include "machine/numbering.h"
#include "memory/access.h"
#include "memory/addresses.h"
#include "report/fault.h"

namespace sim {
namespace {

template <class T>
T value_at(Thread thread, uint64_t generic) {
  T value;
  if (is_local(generic)) {
    memcpy(&value, local_bytes(thread, Operation::kRead, generic, sizeof value), sizeof value);
  } else {
    const Site& site =
        site_of({running.in, Operation::kRead, Space::kGeneric}, thread, generic, sizeof value);
    memcpy(&value, bytes_of_array(site, thread) + (generic - site.array.begin), sizeof value);
  }
  return value;
}

std::string string_at(Thread thread, uint64_t generic) {
  if (!generic) return "(null)";
  std::string string;
  while (const char c = value_at<char>(thread, generic++)) string += c;
  return string;
}

uint64_t argument(const Call& call, const Step& step, int lane, size_t place) {
  if (place >= call.arguments.size() ||
      step.frame->routine->local_arrays[call.arguments[place]].bytes != 8) {
    fault("unsupported", "A call to the driver has other arguments than nvcc gives it");
  }
  return *reinterpret_cast<uint64_t*>(local_array(*step.frame, lane, call.arguments[place]));
}

// Each value lies at the next multiple of its size.
class Values {
 public:
  Values(Thread thread, uint64_t address) : thread_(thread), address_(address) {}

  template <class T>
  T next() {
    address_ += -address_ % sizeof(T) + sizeof(T);
    count++;
    return value_at<T>(thread_, address_ - sizeof(T));
  }

  int count = 0;

 private:
  Thread thread_;
  uint64_t address_;
};

// `at` is just after a percent sign, and moves to the conversion's last letter.
std::string converted(Thread thread, const std::string& format, size_t& at, Values& values) {
  std::string flags = "%";
  for (; format[at] && strchr("#0- +.*123456789", format[at]); at++) {
    flags += format[at] == '*' ? std::to_string(values.next<int>()) : format.substr(at, 1);
  }
  bool is_long = false;
  for (; format[at] && strchr("hlzjt", format[at]); at++) {
    if (format[at] == 'h') flags += 'h';
    is_long |= format[at] != 'h';
  }
  const char letter = format[at];
  if (!letter || !strchr("diuoxXcpsfFeEgGaA", letter))
    return letter == '%' ? "%" : flags + format.substr(at, 1);
  const bool is_whole = strchr("diuoxX", letter);
  const std::string spelling = flags + (is_long && is_whole ? "ll" : "") + letter;
  const char* conversion = spelling.c_str();
  if (letter == 's') return text(conversion, string_at(thread, values.next<uint64_t>()).c_str());
  if (letter == 'p' || (is_whole && is_long)) return text(conversion, values.next<uint64_t>());
  return is_whole || letter == 'c' ? text(conversion, values.next<int>())
                                   : text(conversion, values.next<double>());
}

void print(const Call& call, Step& step) {
  for (int lane : EachLane{step.lanes}) {
    const Thread thread = {step.warp, lane};
    const std::string format = string_at(thread, argument(call, step, lane, 0));
    Values values(thread, argument(call, step, lane, 1));
    std::string printed;
    for (size_t at = 0; at < format.size(); at++) {
      printed += format[at] == '%' ? converted(thread, format, ++at, values) : format.substr(at, 1);
    }
    fwrite(printed.data(), 1, printed.size(), stdout);
    if (call.results.empty()) continue;
    const size_t bytes = step.frame->routine->local_arrays[call.results[0]].bytes;
    memcpy(local_array(*step.frame, lane, call.results[0]), &values.count,
           std::min(bytes, sizeof(int)));
  }
  fflush(stdout);
}

}  // namespace

void call_system(const Function& callee, const Call& call, Step& step) {
  if (callee.name == "vprintf") return print(call, step);
  const Thread first = {step.warp, first_lane(step.lanes)};
  if (callee.name == "__assertfail") {
    const std::string condition = string_at(first, argument(call, step, first.lane, 0));
    fault("assert", who(first) + " fails the assertion `" + condition + "`");
  }
  const std::string name = source_name(callee.name);
  fault("unsupported",
        who(first) + " calls " + name.substr(name.starts_with(kLacking) ? kLacking.size() : 0));
}

}  // namespace sim
