// On SIGINT, puts on record as a fault what is running, and lets Python's own handler have its turn.
#include <signal.h>

#include "api/host_access.h"
#include "machine/work.h"
#include "report/fault.h"

namespace sim {
namespace {

struct sigaction pythons_action;
void (*answer_in_python)();

// A kernel stops by itself. Host code cannot be made to return, so if it is still running when the
// signal is repeated, Python is called from here. That is unsafe, but the process is about to end.
void on_interrupt(int number, siginfo_t*, void* context) {
  const bool is_stuck = is_interrupted && is_in_host_code();
  is_interrupted = true;
  if (!is_stuck) return pythons_action.sa_handler(number);
  host_fault_at(context, "interrupted", "The launcher's host code was running");
  answer_in_python();
}

}  // namespace

SIM_EXPORT void sim_stop_at_interrupt(void (*answer)()) {
  answer_in_python = answer;
  struct sigaction action = {};
  action.sa_sigaction = on_interrupt;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGINT, &action, &pythons_action);
}

}  // namespace sim
