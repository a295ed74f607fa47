# Görür and Rasmussen's hierarchy. With process=gorur_rasmussen, α has their prior too.
kind: NormalWishart
hierarchy: gorur_rasmussen
