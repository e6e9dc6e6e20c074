!mod$ v1 sum:098034991628b842
module m
contains
subroutine s(a,b,n)
integer(4)::n
real(8)::a(1_8:int(n,kind=8))
real(8)::b(1_8:int(n,kind=8))
end
end
