// Preloaded, this tracks the most memory that a process has held, whoever asked for it.
#include <malloc.h>
#include <stdatomic.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void* block);
// NOLINTEND(bugprone-reserved-identifier)

static atomic_long held;
static atomic_long peak;

static void* counted(void* block) {
  const long now = held += (long)malloc_usable_size(block);
  if (now > peak) peak = now;
  return block;
}

void* malloc(size_t size) {
  return counted(__libc_malloc(size));
}

int posix_memalign(void** block, size_t alignment, size_t size) {
  *block = counted(__libc_memalign(alignment, size));
  return *block == NULL;
}

void free(void* ptr) {
  held -= (long)malloc_usable_size(ptr);
  __libc_free(ptr);
}

// The peak since the last call, above what was held then.
long take_peak(void) {
  held = 0;
  return atomic_exchange(&peak, 0);
}
