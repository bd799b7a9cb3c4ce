// The card's size and clock.
#include "common.cuh"

int main() {
  report("multiprocessors", multiprocessors());
  note("L2 bytes", attribute(cudaDevAttrL2CacheSize));
  report("gigahertz", gigahertz());
}
