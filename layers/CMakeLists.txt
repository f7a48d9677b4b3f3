target_sources(lockstep_host PRIVATE
  edge_conv.cpp fusable.cpp linear.cpp losses.cpp module.cpp sequential.cpp
  cross_entropy.cpp dice.cpp loss_arguments.cpp multinomial.cpp recomputed.cpp
  models/aracena.cpp models/dgcnn.cpp models/ocnn.cpp models/regressor.cpp models/resnet.cpp models/small.cpp
  attention.cpp norms.cpp recurrent.cpp
  activations.cpp noise.cpp
  models/workloads.cpp)
