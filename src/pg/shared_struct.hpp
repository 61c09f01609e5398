#pragma once

#include "pg/server.hpp"

namespace livemv {

// One T in the server's shared memory, constructed at its start and again after a crash.
template <class T>
class SharedStruct {
 public:
  // Only while the library is being preloaded. `name` must be a literal.
  static void request(const char* name) {
    name_ = name;
    previous_request_ = std::exchange(shmem_request_hook, reserve);
    previous_startup_ = std::exchange(shmem_startup_hook, attach);
  }

  // Null where the library is not preloaded.
  static T* get() { return instance_; }

 private:
  static void reserve() {
    if (previous_request_ != nullptr) previous_request_();
    RequestAddinShmemSpace(sizeof(T));
  }

  static void attach() {
    if (previous_startup_ != nullptr) previous_startup_();
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    void* memory = ShmemInitStruct(name_, sizeof(T), &found);
    instance_ = found ? static_cast<T*>(memory) : new (memory) T;
    LWLockRelease(AddinShmemInitLock);
  }

  static inline const char* name_ = nullptr;
  static inline T* instance_ = nullptr;
  static inline shmem_request_hook_type previous_request_ = nullptr;
  static inline shmem_startup_hook_type previous_startup_ = nullptr;
};

}  // namespace livemv
