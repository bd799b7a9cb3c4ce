// Which of a probed block's values are unknown: they may be otherwise when all the data are there.
// Of global memory, only the inputs that were filled are known. What an unknown branch may skip or
// repeat is unknown too. A fault counts only if its instruction went by known values alone.
#pragma once

#include "memory/site.h"

namespace sim {

void forget_unknown_of_launch();
void forget_unknown_of_cluster();

struct RoutineFacts;

class PathFollower {
 public:
  explicit PathFollower(const Frame& frame);

  // Before each instruction. `lanes` are at it, and its guard lets `active` through.
  void follow(size_t place, Lanes lanes, Lanes active);

 private:
  void steer_from(size_t place, Lanes lanes);

  const Routine& routine_;
  RoutineFacts& facts_;
  Lanes* marks_;  // for each slot
  bool is_call_steered_ = false;
};

// These two belong to the instruction that was followed last.
void follow_access(const Site& site);
void follow_local_access();

bool last_instruction_is_in_doubt();
bool stores_are_in_doubt();  // with other data, this launch may store to other places
bool loads_are_in_doubt();

}  // namespace sim
