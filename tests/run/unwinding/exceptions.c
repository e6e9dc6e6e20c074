// The exceptions of a small language, on the system's unwinder and with no C++ library.
//
// An exception has a kind, which is the address of a global, and a number.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

struct exception {
  struct _Unwind_Exception header;
  const void *kind;
  int64_t number;
};

void throw(const void *kind, int64_t number) {
  struct exception *exception = aligned_alloc(16, sizeof *exception);
  *exception = (struct exception){.kind = kind, .number = number};
  _Unwind_RaiseException(&exception->header);
  fputs("error: an exception has no handler\n", stderr);
  abort();
}

// Ends an exception, and gives its number.
int64_t finish(struct exception *exception) {
  int64_t number = exception->number;
  free(exception);
  return number;
}

// The number in the environment variable `PLACE`.
int32_t place(void) { return atoi(getenv("PLACE")); }

static int64_t read_leb128(const uint8_t **at, bool is_signed) {
  uint64_t value = 0, shift = 0, byte;
  do {
    byte = *(*at)++;
    value |= (byte & 127) << shift;
    shift += 7;
  } while (byte & 128);
  return is_signed && byte & 64 ? value | ~(uint64_t)0 << shift : value;
}

// Entry `number` of the table of kinds that ends at `end`. Each leads indirectly from its own place.
static const void *kind_at(const uint8_t *end, uint8_t encoding, int64_t number) {
  bool is_wide = (encoding & 7) == 4;
  const uint8_t *entry = end - number * (is_wide ? 8 : 4);
  int32_t narrow;
  int64_t distance;
  memcpy(&narrow, entry, sizeof narrow);
  if (is_wide)
    memcpy(&distance, entry, sizeof distance);
  else
    distance = narrow;
  return distance ? *(const void *const *)(entry + distance) : NULL;
}

_Unwind_Reason_Code personality(int version, _Unwind_Action actions, uint64_t class,
                                struct exception *exception, struct _Unwind_Context *context) {
  const uint8_t *at = _Unwind_GetLanguageSpecificData(context), *kinds = NULL;
  uintptr_t start = _Unwind_GetRegionStart(context), call = _Unwind_GetIP(context) - 1 - start;
  if (!at)
    return _URC_CONTINUE_UNWIND;
  uint8_t encoding = at[1];
  at += 2;
  if (encoding != 0xFF) {
    int64_t distance = read_leb128(&at, false);
    kinds = at + distance;
  }
  at++;
  int64_t table_bytes = read_leb128(&at, false);
  const uint8_t *first_action = at + table_bytes;
  while (at < first_action) {
    uintptr_t from = read_leb128(&at, false), bytes = read_leb128(&at, false);
    int64_t pad = read_leb128(&at, false), action = read_leb128(&at, false), selector = 0;
    if (call - from >= bytes || !pad)
      continue;
    for (const uint8_t *next = action ? first_action + action - 1 : NULL; next && !selector;) {
      int64_t number = read_leb128(&next, true);
      const void *kind = number > 0 ? kind_at(kinds, encoding, number) : NULL;
      if (number > 0 && (!kind || kind == exception->kind))
        selector = number;
      const uint8_t *link = next;
      int64_t distance = read_leb128(&next, true);
      next = distance ? link + distance : NULL;
    }
    if (actions & _UA_SEARCH_PHASE)
      return selector ? _URC_HANDLER_FOUND : _URC_CONTINUE_UNWIND;
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), (uintptr_t)exception);
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(1), selector);
    _Unwind_SetIP(context, start + pad);
    return _URC_INSTALL_CONTEXT;
  }
  return _URC_CONTINUE_UNWIND;
}
