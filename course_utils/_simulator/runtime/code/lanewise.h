// Makes an instruction of a function on one lane's values. The compiler vectorises it over lanes.
//
// The operands are the result and then the function's parameters. A bool is a predicate. A first
// parameter of type Mode is no operand: it is the instruction's mode.
#pragma once

#include <type_traits>
#include <utility>

#include "code/instruction.h"

namespace sim {

enum class Mode : uint32_t {};

namespace lanewise_detail {

template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

template <class T>
struct Source {
  const Stored<T>* values;

  Source(const Instruction& in, const Step& step, size_t place)
      : values(step.values<Stored<T>>(in.operands[place])) {}
  T operator[](int lane) const { return T(values[lane]); }
};

template <>
struct Source<bool> {
  Lanes lanes;

  Source(const Instruction& in, const Step& step, size_t place)
      : lanes(step.predicate(in.operands[place])) {}
  bool operator[](int lane) const { return lanes & Step::kBits[lane]; }
};

template <>
struct Source<Mode> {
  Mode mode;

  Source(const Instruction& in, const Step&, size_t) : mode(Mode(in.mode)) {}
  Mode operator[](int) const { return mode; }
};

template <auto function, bool ONLY_ACTIVE, class... Sources>
void compute(const Operand& destination, Step& step, const Sources... sources) {
  using Result = decltype(function(sources[0]...));
  if constexpr (std::is_same_v<Result, bool>) {
    Lanes results = 0;
    for (int lane = 0; lane < 32; lane++) {
      results |= -Lanes(function(sources[lane]...)) & Step::kBits[lane];
    }
    step.write_predicate(destination, results);
  } else if constexpr (ONLY_ACTIVE) {
    Stored<Result>* to = step.values<Stored<Result>>(destination);
    for (int lane : EachLane{step.lanes}) to[lane] = function(sources[lane]...);
  } else {
    alignas(64) Stored<Result> results[32];
#pragma omp simd
    for (int lane = 0; lane < 32; lane++) results[lane] = function(sources[lane]...);
    step.write(destination, results);
  }
}

template <auto function, bool ONLY_ACTIVE, class Result, class... Parameters>
void bind(Result (*)(Parameters...), const Instruction& in, Step& step) {
  constexpr size_t first = (std::is_same_v<Parameters, Mode> || ...) ? 0 : 1;
  [&]<size_t... PLACES>(std::index_sequence<PLACES...>) {
    compute<function, ONLY_ACTIVE>(in.operands[0], step,
                                   Source<Parameters>(in, step, first + PLACES)...);
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace lanewise_detail

// It runs on all 32 lanes, whatever rubbish the idle ones hold, so it must not trap.
template <auto function>
__attribute__((flatten)) void lanewise(const Instruction& in, Step& step) {
  lanewise_detail::bind<function, false>(function, in, step);
}

// For a function that is slow, or cannot be vectorised.
template <auto function>
void lane_by_lane(const Instruction& in, Step& step) {
  lanewise_detail::bind<function, true>(function, in, step);
}

}  // namespace sim
