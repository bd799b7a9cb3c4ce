// float4 and its kin, aligned as on a GPU so that a misaligned access shows.
#pragma once

#ifdef __clang__
namespace sim {
// clang copies a struct field by field, which hides a float4's width and alignment. It cannot split
// what passes through a volatile variable.
template <int WIDTH, int BYTES>
__attribute__((always_inline)) inline void copy_whole(void* to, const void* from) {
  typedef char Whole __attribute__((vector_size(WIDTH)));
  volatile Whole held = *static_cast<const Whole*>(from);
  *static_cast<Whole*>(to) = held;
  if constexpr (BYTES > WIDTH) copy_whole<WIDTH, WIDTH>((Whole*)to + 1, (const Whole*)from + 1);
}
}  // namespace sim

#define SIM_COPIED_WHOLE(Vector)                                              \
  Vector() = default;                                                         \
  __attribute__((always_inline)) Vector(const Vector& from) { *this = from; } \
  __attribute__((always_inline)) Vector& operator=(const Vector& from) {      \
    sim::copy_whole<alignof(Vector), sizeof(Vector)>(this, &from);            \
    return *this;                                                             \
  }
#define SIM_METHODS_2(Vector, T) \
  SIM_COPIED_WHOLE(Vector) constexpr Vector(T x, T y = 0) : x(x), y(y) {}
#define SIM_METHODS_4(Vector, T) \
  SIM_COPIED_WHOLE(Vector)       \
  constexpr Vector(T x, T y = 0, T z = 0, T w = 0) : x(x), y(y), z(z), w(w) {}
#else
#define SIM_METHODS_2(Vector, T)
#define SIM_METHODS_4(Vector, T)
#endif

#define SIM_VECTORS(name, T)                                         \
  struct alignas(2 * sizeof(T)) name##2 {                            \
    T x, y;                                                          \
    SIM_METHODS_2(name##2, T)                                        \
  };                                                                 \
  struct name##3 { T x, y, z; };                                     \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {       \
    T x, y, z, w;                                                    \
    SIM_METHODS_4(name##4, T)                                        \
  };                                                                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

SIM_VECTORS(char, signed char)
SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(short, short)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(longlong, long long)
SIM_VECTORS(ulonglong, unsigned long long)
SIM_VECTORS(float, float)
SIM_VECTORS(double, double)
#undef SIM_VECTORS

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
