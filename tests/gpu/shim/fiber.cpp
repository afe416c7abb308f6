#include "tests/gpu/shim/fiber.h"

#include <cstring>

#if defined(__SANITIZE_ADDRESS__)
#define QUANTLOUPE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define QUANTLOUPE_ASAN
#endif
#endif

#ifdef QUANTLOUPE_ASAN
#include <sanitizer/asan_interface.h>
#endif

#ifdef __x86_64__
// swapcontext() makes a system call for the signal mask. This saves only what a callee must.
extern "C" void quantloupeSwapStacks(void** save, void* load);
asm(R"(
    .pushsection .text
quantloupeSwapStacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");
#endif

namespace quantloupe::shim {
namespace {

/// Not a power of two, or the tops of all the stacks would share a few sets of the cache.
constexpr std::size_t fiberStackBytes = (std::size_t{48} << 10) + 320;

[[maybe_unused]] thread_local Fiber* leftFiber = nullptr;

} // namespace

Fiber::Fiber(void (*entry)()) : m_stack(fiberStackBytes), m_bottom(m_stack.data()), m_size(m_stack.size())
{
#ifdef __x86_64__
    // Six registers, the address to go to, and a null return address that leaves the stack aligned.
    std::byte* top = m_stack.data() + m_stack.size();
    std::memcpy(top - 16, static_cast<const void*>(&entry), sizeof entry);
    m_stackPointer = top - 64;
#else
    getcontext(&m_context);
    m_context.uc_stack.ss_sp = m_stack.data();
    m_context.uc_stack.ss_size = m_stack.size();
    makecontext(&m_context, entry, 0);
#endif
}

Fiber::~Fiber() // NOLINT(modernize-use-equals-default): it is empty only without AddressSanitizer.
{
#ifdef QUANTLOUPE_ASAN
    __asan_unpoison_memory_region(m_stack.data(), m_stack.size());
#endif
}

void Fiber::entered()
{
#ifdef QUANTLOUPE_ASAN
    __sanitizer_finish_switch_fiber(nullptr, &leftFiber->m_bottom, &leftFiber->m_size);
#endif
}

// It runs at every shuffle, so it is spared the checks.
__attribute__((no_sanitize("address", "undefined"))) void Fiber::switchTo(Fiber& next)
{
#ifdef QUANTLOUPE_ASAN
    void* fakeStack = nullptr;
    leftFiber = this;
    __sanitizer_start_switch_fiber(&fakeStack, next.m_bottom, next.m_size);
#endif
#ifdef __x86_64__
    quantloupeSwapStacks(&m_stackPointer, next.m_stackPointer);
#else
    swapcontext(&m_context, &next.m_context);
#endif
#ifdef QUANTLOUPE_ASAN
    __sanitizer_finish_switch_fiber(fakeStack, nullptr, nullptr);
#endif
}

} // namespace quantloupe::shim
