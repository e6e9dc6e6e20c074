// Holds a thread up at an arbitrary point, as a loaded machine would.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_t victim;
static atomic_int is_chosen, is_held;

static void stall(int signal) {
  (void)signal;
  for (int tries = 0; is_held && tries < 100; tries++) usleep(100);
}

void volunteer(void) {
  victim = pthread_self();
  is_chosen = 1;
}

// Gives the volunteer time to run out of work first.
void stall_volunteer(void) {
  while (!is_chosen) usleep(50);
  is_chosen = 0;
  usleep(300);
  struct sigaction action = {.sa_handler = stall, .sa_flags = SA_RESTART};
  sigaction(SIGUSR1, &action, 0);
  is_held = 1;
  pthread_kill(victim, SIGUSR1);
}

void release(void) {
  is_held = 0;
  usleep(1000);
}

void nap(void) { usleep(500); }
