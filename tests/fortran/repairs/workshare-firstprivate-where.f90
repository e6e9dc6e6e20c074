! Parallel workshare may take a firstprivate array as the mask of a WHERE.
program workshare_firstprivate_where
  implicit none
  integer :: signs(8), marks(8), i
  signs = [((-1)**i, i=1, 8)]; marks = 0
  !$omp parallel workshare firstprivate(signs)
  where (signs > 0)
    marks = 10
  elsewhere
    marks = 20
  end where
  !$omp end parallel workshare
  if (any(marks(2::2) /= 10) .or. any(marks(1::2) /= 20)) error stop 1
  print '(a)', 'ok'
end program
