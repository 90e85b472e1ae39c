// What code that is compiled on Debian 12 expects of glibc, and version 2.28 lacks. Only the program
// in the wheel is linked with it.

#include <pthread.h>
#include <time.h>

// It is always safe to say that there may be other threads.
char __libc_single_threaded = 0;

// The time of day at which `clock` will show `due`. The older waits take only such a time.
static struct timespec TimeOfDay(clockid_t clock, const struct timespec* due) {
  const long second = 1000000000;
  struct timespec own, day;
  clock_gettime(clock, &own);
  clock_gettime(CLOCK_REALTIME, &day);
  const long nanoseconds = second + day.tv_nsec + due->tv_nsec - own.tv_nsec;
  return (struct timespec){day.tv_sec + (due->tv_sec - own.tv_sec) + nanoseconds / second - 1,
                           nanoseconds % second};
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* due) {
  const struct timespec day = TimeOfDay(clock, due);
  return pthread_cond_timedwait(condition, mutex, &day);
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const struct timespec* due) {
  const struct timespec day = TimeOfDay(clock, due);
  return pthread_mutex_timedlock(mutex, &day);
}
