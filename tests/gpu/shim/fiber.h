#pragma once

#include <cstddef>
#include <vector>

#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace quantloupe::shim {

/// A stack, and the place in it at which to go on.
class Fiber {
public:
    /// Stands for the calling thread's own stack.
    Fiber() = default;
    /// Will run `entry`, which must call entered() first, own nothing and never return.
    explicit Fiber(void (*entry)());
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;
    ~Fiber();

    static void entered();
    /// Called on the running fiber. Returns when another switches back to it.
    void switchTo(Fiber& next);

private:
    std::vector<std::byte> m_stack;
    // For AddressSanitizer, which must be told of each change of stack.
    const void* m_bottom = nullptr;
    std::size_t m_size = 0;
#ifdef __x86_64__
    void* m_stackPointer = nullptr;
#else
    ucontext_t m_context{};
#endif
};

} // namespace quantloupe::shim
