#include "timing/calibration.h"

#include <map>
#include <string>

#include "report/fault.h"

namespace sim {
namespace {

std::map<std::string, double, std::less<>> constants;

}  // namespace

double measured(const char* name) {
  const auto found = constants.find(name);
  if (found != constants.end()) return found->second;
  fault("unsupported", text("The card's calibration lacks %s", name));
}

SIM_EXPORT void sim_set_constant(const char* name, double value) { constants[name] = value; }

}  // namespace sim
