// PyTorch's TORCH_LIBRARY registers its operators as the library is loaded, for good, and a second
// library for the same namespace aborts the process. Here _run/operators/compiled.py says when.
#pragma once

#define TorchLibraryInit TorchLibraryInitOnLoading
#include_next <torch/library.h>
#undef TorchLibraryInit

#ifdef TORCH_LIBRARY  // light headers may have left it out

#include <functional>
#include <memory>
#include <string>
#include <vector>

// Hidden, or the loader would give every library in the process the same variables.
#define COURSE_OF_THIS_LIBRARY __attribute__((visibility("hidden")))
#define COURSE_FOR_PYTHON extern "C" inline __attribute__((used, visibility("default")))

namespace course_operators {

struct COURSE_OF_THIS_LIBRARY Registry {
  std::vector<std::function<void()>> blocks;
  std::vector<std::unique_ptr<torch::Library>> registered;
  std::string namespaces, error;
};

// Never destroyed: when the process ends, PyTorch's dispatcher may have gone first.
COURSE_OF_THIS_LIBRARY inline Registry& registry() {
  static Registry* const only = new Registry;
  return *only;
}

struct COURSE_OF_THIS_LIBRARY Block {
  Block(torch::Library::Kind kind, void (*body)(torch::Library&), const char* name,
        std::optional<c10::DispatchKey> key, const char* file, uint32_t line) {
    registry().namespaces.append(name).append(" ");
    registry().blocks.push_back([=] {
      registry().registered.emplace_back(new torch::Library(kind, name, key, file, line));
      body(*registry().registered.back());
    });
  }
};

COURSE_FOR_PYTHON const char* course_operator_namespaces() { return registry().namespaces.c_str(); }

COURSE_FOR_PYTHON void course_unregister_operators() {
  while (!registry().registered.empty()) registry().registered.pop_back();
}

// Registers all of them and returns null, or registers none and returns the reason.
COURSE_FOR_PYTHON const char* course_register_operators() {
  try {
    for (const auto& block : registry().blocks) block();
    return nullptr;
  } catch (const std::exception& exception) {
    registry().error = exception.what();
    course_unregister_operators();
    return registry().error.c_str();
  }
}

}  // namespace course_operators

namespace torch::detail {
using TorchLibraryInit = course_operators::Block;
}

#endif
