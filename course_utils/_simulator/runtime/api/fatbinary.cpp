#include "api/fatbinary.h"

#include <elf.h>
#include <string.h>

#include <string_view>
#include <vector>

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

// A record of .nv.info. In one format, `value` counts the bytes that follow.
struct InfoRecord {
  uint8_t format, attribute;
  uint16_t value;
};

constexpr uint32_t kFatbinaryMagic = 0xba55ed50, kHopper = 90;
constexpr uint16_t kPtxImage = 1, kCubinImage = 2;
constexpr uint8_t kSizedFormat = 4, kRegisterCount = 0x2f;

// These three give zeros, or nothing, beyond the end.
std::string_view part_of(std::string_view bytes, size_t offset, size_t count = SIZE_MAX) {
  return offset < bytes.size() ? bytes.substr(offset, count) : "";
}

template <class T>
T read_at(std::string_view bytes, size_t offset) {
  T value = {};
  const std::string_view part = part_of(bytes, offset, sizeof value);
  if (part.size() == sizeof value) memcpy(&value, part.data(), sizeof value);
  return value;
}

std::string string_at(std::string_view bytes, size_t offset) {
  const std::string_view rest = part_of(bytes, offset);
  return std::string(rest.substr(0, rest.find('\0')));
}

std::string_view section_named(std::string_view elf, std::string_view name) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  auto section = [&](size_t index) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + index * header.e_shentsize);
  };
  const size_t names = section(header.e_shstrndx).sh_offset;
  for (size_t index = 0; index < header.e_shnum; index++) {
    const Elf64_Shdr found = section(index);
    if (string_at(elf, names + found.sh_name) == name) {
      return part_of(elf, found.sh_offset, found.sh_size);
    }
  }
  return {};
}

std::map<std::string, unsigned> registers_in(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) return {};
  const std::string_view info = section_named(cubin, ".nv.info");
  const std::string_view symbols = section_named(cubin, ".symtab");
  const std::string_view names = section_named(cubin, ".strtab");
  std::map<std::string, unsigned> registers;
  for (size_t offset = 0; offset < info.size();) {
    const auto record = read_at<InfoRecord>(info, offset);
    offset += sizeof record;
    if (record.format != kSizedFormat) continue;
    if (record.attribute == kRegisterCount) {
      const size_t index = read_at<uint32_t>(info, offset);
      const auto symbol = read_at<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
      registers[string_at(names, symbol.st_name)] = read_at<uint32_t>(info, offset + 4);
    }
    offset += record.value;
  }
  return registers;
}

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
    if (image.kind == kCubinImage) fatbinary.registers = registers_in(content);
  }
  return fatbinary;
}

}  // namespace sim
