!mod$ v1 sum:961d44b73ece4422
module guarded
real(8)::masked_result
real(8)::guarded_result
real(8)::logarithm
contains
subroutine repeat(divisor,times)
real(8),value::divisor
integer(4)::times
end
subroutine invert(divisor,result)
real(8)::divisor
real(8)::result
end
end
