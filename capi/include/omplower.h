/* omplower for C and C++: the text of a module in, LLVM assembly and diagnostics out.
 *
 * Any thread may call these functions at any time. They read no file and keep no state, and an
 * argument need last only for the call. Strings are UTF-8, and end in a zero byte. */

#ifndef OMPLOWER_H
#define OMPLOWER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum omplower_level { OMPLOWER_REMARK, OMPLOWER_WARNING, OMPLOWER_ERROR } omplower_level;

/* One finding about a program. Later versions may add fields at the end. */
typedef struct omplower_diagnostic {
  omplower_level level;
  const char *code; /* such as "data-race" */
  const char *message;
  const char *hint;      /* how to mend it, or null */
  const char *file;      /* null if it has no place */
  uint32_t line, column; /* from 1, or 0 if unknown */
  const char *rendered;  /* all of it, with notes and excerpts of the source, and a final newline */
  const char *json;      /* all of it, as `omplower --message-format json` prints it */
} omplower_diagnostic;

/* It owns all that it points to. Later versions may add fields at the end. */
typedef struct omplower_result {
  const char *text; /* null if a diagnostic is an error, and empty after a check */
  size_t text_length;
  const omplower_diagnostic *const *diagnostics; /* ends in a null */
  const char *const *libraries; /* what to link with, each as it follows -l; ends in a null */
} omplower_result;

/* Compiles `length` bytes of .omp or MLIR. The result is never null.
 *
 * `name` is what diagnostics call the text, and may be null. `options` is null, or a list of
 * strings such as "cpu=native" that ends in a null. */
omplower_result *omplower_compile(const char *name, const char *text, size_t length,
                                  const char *const *options);

/* Like omplower_compile, but only verifies and warns. */
omplower_result *omplower_check(const char *name, const char *text, size_t length);

/* Frees a result, unless it is null. */
void omplower_result_free(omplower_result *result);

/* The version of the library, such as "0.1.0". */
const char *omplower_version(void);

#ifdef __cplusplus
}
#endif

#endif
