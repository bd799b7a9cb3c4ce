// Whether a block's addresses and branches depend on data, and on data that was never computed.
#pragma once

#include <set>

#include "tracing/trace.h"

namespace sim {

struct Dependence {
  std::set<uint32_t> gathered;           // the arrays whose addresses come from data
  const Instruction* doubt = nullptr;    // an address or a branch that comes from unfinished data
  const Instruction* flag = nullptr;     // one that comes only from a test of one unfinished word
  const Instruction* branch = nullptr;   // any that comes from unfinished data, if only by floats
  const Instruction* retries = nullptr;  // an atomic that other blocks can make try again
  bool loops_by_data = false;            // as over the rows of a sparse matrix
  bool takes_ticket = false;             // from a counter, in place of its own number
  bool takes_work_from_counter = false;  // again and again, until there is none left
};

Dependence dependence_of(const Sample& sample, const BlockTrace& block);

// An output is unfinished if the launch that writes it was only sampled.
void mark_unfinished(const Array& array);
bool is_unfinished(uintptr_t begin, size_t bytes);
void forget_unfinished();

}  // namespace sim
