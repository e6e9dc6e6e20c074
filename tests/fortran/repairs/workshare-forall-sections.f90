! A nested FORALL over array sections in workshare updates each element once, from its old value.
program workshare_forall_sections
  implicit none
  integer :: cube(3, 2, 4), start(3, 2, 4), round, j, k
  start = reshape([(j*j, j=1, 24)], shape(start))
  do round = 1, 300
    cube = start
    !$omp parallel
    !$omp workshare
    forall (j=1:2)
      forall (k=1:4)
        cube(:, j, k) = 2*cube(:, j, k)
      end forall
    end forall
    !$omp end workshare
    !$omp end parallel
    if (any(cube /= 2*start)) error stop 1
  end do
  print '(a)', 'ok'
end program
