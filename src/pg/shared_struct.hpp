#pragma once

#include "pg/server.hpp"

namespace livemv {

// One T, or an array of them, in the server's shared memory, constructed at its start and again
// after a crash. There is one for each T, so give each use a type of its own.
template <class T>
class SharedStruct {
 public:
  // Call this only while the library is being preloaded. `name` must be a literal. `count` is read
  // once the server has worked out its limits.
  static void request(const char* name, const int* count = nullptr) {
    count_ = count;
    name_ = name;
    previous_request_ = std::exchange(shmem_request_hook, reserve);
    previous_startup_ = std::exchange(shmem_startup_hook, attach);
  }

  // Null where the library is not preloaded.
  static T* get() { return instance_; }

  static std::span<T> all() { return {instance_, instance_ != nullptr ? size() : 0}; }

 private:
  static size_t size() { return count_ != nullptr ? *count_ : 1; }

  static void reserve() {
    if (previous_request_ != nullptr) previous_request_();
    RequestAddinShmemSpace(mul_size(size(), sizeof(T)));
  }

  static void attach() {
    if (previous_startup_ != nullptr) previous_startup_();
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    instance_ = static_cast<T*>(ShmemInitStruct(name_, mul_size(size(), sizeof(T)), &found));
    for (size_t i = 0; !found && i < size(); ++i) new (&instance_[i]) T;
    LWLockRelease(AddinShmemInitLock);
  }

  static inline const char* name_ = nullptr;
  static inline const int* count_ = nullptr;
  static inline T* instance_ = nullptr;
  static inline shmem_request_hook_type previous_request_ = nullptr;
  static inline shmem_startup_hook_type previous_startup_ = nullptr;
};

}  // namespace livemv
