from samevoice import features, fmllr, gmm, ivector
