target: faulty:FaultyEngine
fault: none
when: train
