// While a step is being estimated, each launch runs only a sample of its blocks.
#pragma once

#include <functional>

#include "machine/launch.h"
#include "tracing/trace.h"

namespace sim {

// `run(first)` runs the `together` blocks from that one on.
void run_sample(Sample& sample, const Kernel& kernel, uint64_t blocks, uint64_t together,
                bool is_one_wave, const std::function<void(uint64_t)>& run);

// estimate.cpp
bool is_estimating();
double share_of_effort();  // for the next launch: less, once a step has made several
bool has_been_estimated(const Kernel& kernel, uint64_t blocks);  // in this step
bool must_run_whole();  // the next launch, because a later one depends on what it writes
void estimate_launch(const Kernel& kernel, const Configuration& launch, const Sample& sample);
// Or a fill. False if it is too large to carry out.
bool estimate_copy(const char* function, const void* to, const void* from, size_t bytes);
void add_estimate(const std::string& json);

}  // namespace sim
