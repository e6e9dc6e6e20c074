// What any other compiler makes of an orphaned `barrier`: one plain call.
int __kmpc_global_thread_num(void *place);
void __kmpc_barrier(void *place, int thread);

void foreign_barrier(void) {
  static struct {
    int reserved, flags, unused, length;
    const char *source;
  } place = {0, 0x22, 0, 22, ";unknown;unknown;0;0;;"};
  __kmpc_barrier(&place, __kmpc_global_thread_num(&place));
}
