// Integer division that cannot trap, as on a GPU: MIN / -1 wraps, and x / 0 is unspecified.
//
// Of the hosts, only x86 traps. There, assembler macros take the place of its division
// instructions. The `ds` prefix has no effect, except that it stops a macro from calling itself.
#pragma once

#ifdef __x86_64__
asm(R"(
.irp size, b, w, l, q
  .macro div\size divisor:vararg
    cmp\size $0, \divisor
    je 1f
    ds div\size \divisor
  1:
  .endm
.endr
.irp size, l, q
  .macro idiv\size divisor:vararg
    cmp\size $0, \divisor
    je 2f
    cmp\size $-1, \divisor
    je 1f
    ds idiv\size \divisor
    jmp 2f
  1:
    negq %rax
    xorl %edx, %edx
  2:
  .endm
.endr
)");
#endif
