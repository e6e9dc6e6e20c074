! An explicit firstprivate on a target, which flang refuses by default, copies an array.
program p
  implicit none
  integer :: a(3), total
  a = [1, 2, 3]
  !$omp target firstprivate(a) map(from: total)
  a = a * 2
  total = sum(a)
  !$omp end target
  if (total /= 12 .or. sum(a) /= 6) error stop 1
  print '(a)', 'ok'
end program
