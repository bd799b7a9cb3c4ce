#include "api/host_access.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <map>

#include "memory/global_memory.h"
#include "report/fault.h"

namespace sim {
namespace {

struct KeptPages {
  size_t bytes = 0;
  std::atomic<bool> is_open = false;  // PyTorch's operators have several threads
};

std::map<uintptr_t, KeptPages> kept_pages;  // by their first address
std::atomic<int> device_work_depth;
thread_local int launcher_depth;
struct sigaction usual_action;

void set_open(uintptr_t begin, KeptPages& pages, bool is_open) {
  const int protection = is_open ? PROT_READ | PROT_WRITE : PROT_NONE;
  mprotect(reinterpret_cast<void*>(begin), pages.bytes, protection);
  pages.is_open = is_open;
}

#if defined(__x86_64__)
auto& program_counter(mcontext_t& machine) { return machine.gregs[REG_RIP]; }
bool is_store(const mcontext_t& machine) { return machine.gregs[REG_ERR] & 2; }
#else
auto& program_counter(mcontext_t& machine) { return machine.pc; }

// Arm's loads have bit 22 set, but for those that extend a sign: bit 23, and not 26 for vectors.
bool is_store(const mcontext_t& machine) {
  const uint32_t instruction = *reinterpret_cast<const uint32_t*>(machine.pc);
  const bool extends_sign = (instruction & 0x3c800000) == 0x38800000;
  return !(instruction >> 22 & 1) && !extends_sign;
}
#endif

void report_host_access(uintptr_t address, void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const Array* array = nearest_global_array(address);
  const std::string name = !array || array->name == "tensor" ? "a tensor" : array->name;
  const std::string message = text("The launcher %s %s, which is in the GPU's memory",
                                   is_store(machine) ? "writes" : "reads", name.c_str());
  host_fault_at(context, "host access", message);
}

void on_shut_page(int, siginfo_t* signal, void* context) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(signal->si_addr);
  auto kept = kept_pages.upper_bound(address);
  if (kept == kept_pages.begin() || address - (--kept)->first >= kept->second.bytes) {
    sigaction(SIGSEGV, &usual_action, nullptr);  // a real crash, which now happens again
    if (signal->si_code <= 0) raise(SIGSEGV);    // unless it was sent
    return;
  }
  set_open(kept->first, kept->second, true);
  if (is_in_host_code()) report_host_access(address, context);
}

void install_handler() {
  struct sigaction action = {};
  action.sa_sigaction = on_shut_page;
  action.sa_flags = SA_SIGINFO;
  struct sigaction previous;
  sigaction(SIGSEGV, &action, &previous);
  if (previous.sa_sigaction != on_shut_page) usual_action = previous;
}

}  // namespace

bool is_in_launcher() { return launcher_depth > 0; }
bool is_in_host_code() { return device_work_depth == 0 && is_in_launcher(); }

void host_fault_at(void* context, const char* kind, const std::string& message) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  // A backtrace holds return addresses, so its reader looks one byte before each.
  program_counter(machine)++;
  host_fault(kind, message);
  program_counter(machine)--;
}

void keep_from_host(uintptr_t address) {
  const Pages pages = pages_of_allocation(address);
  if (!pages.bytes || !is_in_launcher()) return;
  if (kept_pages.empty()) install_handler();
  KeptPages& kept = kept_pages[pages.begin];
  kept.bytes = pages.bytes;
  set_open(pages.begin, kept, false);
}

void release_to_host(uintptr_t address) {
  const auto kept = kept_pages.find(pages_of_allocation(address).begin);
  if (kept == kept_pages.end()) return;
  set_open(kept->first, kept->second, true);
  kept_pages.erase(kept);
  if (kept_pages.empty()) sigaction(SIGSEGV, &usual_action, nullptr);
}

SIM_EXPORT void sim_enter_launcher() { launcher_depth++; }

SIM_EXPORT void sim_leave_launcher() {
  if (--launcher_depth > 0 || kept_pages.empty()) return;
  for (auto& [begin, pages] : kept_pages) set_open(begin, pages, true);
  kept_pages.clear();
  sigaction(SIGSEGV, &usual_action, nullptr);
}

SIM_EXPORT void sim_keep_from_host(uintptr_t address) { keep_from_host(address); }

SIM_EXPORT void sim_begin_device_work() { device_work_depth++; }

SIM_EXPORT void sim_end_device_work() {
  if (--device_work_depth > 0) return;
  for (auto& [begin, pages] : kept_pages) {
    if (pages.is_open) set_open(begin, pages, false);
  }
}

DeviceAtWork::DeviceAtWork() { sim_begin_device_work(); }
DeviceAtWork::~DeviceAtWork() { sim_end_device_work(); }

}  // namespace sim
