#ifndef MARKVAL_SERVER_CORE_BASE_COMPILER_H_
#define MARKVAL_SERVER_CORE_BASE_COMPILER_H_

// Whether a sanitizer that watches memory is on. GCC and Clang say so differently.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MARKVAL_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define MARKVAL_SANITIZED
#endif
#endif

#endif  // MARKVAL_SERVER_CORE_BASE_COMPILER_H_
