// The card's size and clock.
#include "common.cuh"

int main() {
  report("multiprocessors", multiprocessors());
  report("l2_bytes", attribute(cudaDevAttrL2CacheSize));
  report("gigahertz", gigahertz());
}
