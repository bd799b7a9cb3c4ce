#include "api/fatbinary.h"

#include "code/bytes.h"

namespace sim {
namespace {

struct Wrapper {
  uint32_t magic, version;
  const char* data;
};

struct FatbinaryHeader {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
};

struct ImageHeader {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t bytes;
  uint32_t unused[3], architecture;
};

constexpr uint32_t kFatbinaryMagic = 0xba55ed50, kHopper = 90;
constexpr uint16_t kPtxImage = 1, kCubinImage = 2;

}  // namespace

Fatbinary read_fatbinary(const void* wrapper) {
  const char* data = static_cast<const Wrapper*>(wrapper)->data;
  const auto header = read_at<FatbinaryHeader>({data, sizeof(FatbinaryHeader)}, 0);
  if (header.magic != kFatbinaryMagic) return {};

  Fatbinary fatbinary;
  const std::string_view images(data + header.header_bytes, header.bytes);
  for (size_t offset = 0; offset < images.size();) {
    const auto image = read_at<ImageHeader>(images, offset);
    if (image.header_bytes == 0) break;
    const std::string_view content = part_of(images, offset + image.header_bytes, image.bytes);
    offset += image.header_bytes + image.bytes;
    if (image.architecture != kHopper) continue;
    if (image.kind == kPtxImage) fatbinary.ptx = string_at(content, 0);
    if (image.kind == kCubinImage) fatbinary.cubin = content;
  }
  return fatbinary;
}

}  // namespace sim
