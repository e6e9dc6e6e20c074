// Prints the LLVM assembly of a module: lower FILE [OPTION=VALUE]...

#include <omplower.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <string>

using Result = std::unique_ptr<omplower_result, decltype(&omplower_result_free)>;

int main(int argc, char **argv) {
  std::ifstream file(argc > 1 ? argv[1] : "", std::ios::binary);
  if (!file) {
    std::cerr << "usage: lower FILE [OPTION=VALUE]...\n";
    return 2;
  }
  const std::string text(std::istreambuf_iterator<char>(file), {});

  // The arguments end in a null, as the options must.
  const Result result(omplower_compile(argv[1], text.data(), text.size(), argv + 2),
                      omplower_result_free);
  for (const auto *next = result->diagnostics; *next != nullptr; ++next) {
    if ((*next)->level != OMPLOWER_REMARK) {
      std::cerr << (*next)->rendered;
    }
  }
  if (result->text == nullptr) {
    return 1;
  }
  std::cout << result->text;
  return 0;
}
